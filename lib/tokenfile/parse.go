package tokenfile

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster-charm/muster/lib/token"
)

// Parse reads a token file. A bad line becomes a Problem and costs no other
// line, unless it is their header. Only a file over a limit is an error.
func Parse(data []byte) (File, error) { return parse(string(data), nil, nil) }

// parse shows each line to checks too, if there are any. The rows go to each, or
// without it into the File.
func parse(data string, checks *checker, each func(Row)) (File, error) {
	if len(data) > MaxFileBytes {
		return File{}, errFileTooLarge
	}
	decoded, err := decode(data)
	if err != nil {
		return File{}, err
	}
	text := withLF(decoded)
	p := &parser{checks: checks, each: each}
	if strings.Trim(text, "\x00\n") == "" && strings.Contains(text, "\x00") {
		p.fault(1, "the file has only NUL bytes, as after a crash; restore it")
		return p.File, nil
	}
	lines, err := countLines(text)
	if err != nil {
		return File{}, err
	}
	p.delimiter, p.Blank = detectDelimiter(text), trim(text) == ""
	p.lineOf = make(map[token.Value]int, lines)
	if each == nil {
		p.Rows, p.each = make([]Row, 0, lines), func(row Row) { p.Rows = append(p.Rows, row) }
	}
	checks.checkText(&p.File, data, decoded, p.delimiter)
	for line := range strings.Lines(text) {
		p.number++
		line, p.ended = strings.CutSuffix(line, "\n")
		if p.addLine(line); p.groups > MaxGroups {
			return File{}, errTooManyGroups
		}
	}
	p.settleTitles(true)
	if len(p.Rows) > len(p.lineOf) {
		p.Rows = slices.DeleteFunc(p.Rows, func(r Row) bool { return r.Line != p.lineOf[r.Token] })
	}
	p.sortProblems()
	return p.File, nil
}

// countLines holds the lines to their limits, and counts those with text.
func countLines(text string) (int, error) {
	number, filled := 0, 0
	for line := range strings.SplitSeq(text, "\n") {
		if number++; len(line) > MaxLineBytes {
			return 0, overLimit("line %d is over the limit of 64 KiB", number)
		}
		if !isEmptyLine(line) {
			filled++
		}
		if filled > MaxLines {
			return 0, errTooManyLines
		}
	}
	return filled, nil
}

type parser struct {
	File
	checks    *checker
	each      func(Row)
	delimiter byte
	lineOf    map[token.Value]int
	above     Row
	groups    int

	// The line in hand.
	number int
	ended  bool
	cells  []string

	// The last header.
	order     order
	badHeader int // Its line, if it cannot be followed.

	// started is true from the first header or row on. Text above is a title.
	started bool
	titles  []int // Their lines.
}

func (p *parser) addLine(line string) {
	if isEmptyLine(line) || isComment(line) {
		p.Headed = p.Headed || isComment(line)
		p.checks.checkSkipped(&p.File, p.number, line)
		return
	}
	cells, err := splitCells(p.cells[:0], line, p.delimiter)
	switch {
	case strings.Contains(line, "\x00"):
		p.fault(p.number, "the line has NUL bytes, as after a crash or in UTF-16 with no byte-order mark; restore the file, or save it as UTF-8")
	case !utf8.ValidString(line):
		p.badLine(cells, "the encoding is not UTF-8; save the file as UTF-8")
	case !isPrintableASCII(line) && strings.ContainsAny(line, curlyQuotes):
		p.badLine(cells, `the line has curly quotes; use straight ones (")`)
	case hasOtherDelimiter(line, p.delimiter) && !isProse(strings.FieldsFunc(line, isDelimiter)[0]):
		p.badLine(nil, "the line has another separator than the rest of the file; use one throughout, or quote the token")
	case err != nil:
		p.badLine(strings.Split(line, string(rune(p.delimiter))), err.Error())
	default:
		p.cells = cells
		p.addCells(line, cells)
	}
}

// badLine drops a line. If that was the header, its rows cannot be read either.
func (p *parser) badLine(cells []string, cause string) {
	if p.fault(p.number, cause); !p.started && len(cells) > 0 && isHeader(cells) {
		p.badHeader = p.number
	}
}

func (p *parser) addCells(line string, cells []string) {
	r := p.order.arrange(cells)
	adopted := isID(r.ID)
	switch {
	case !adopted && isHeader(cells):
		p.addHeader(line, cells)
	case all(cells[1:], isEmpty), !adopted && isProse(r.Token, r.User, r.UID):
		p.addText(line)
	case p.badHeader > 0 && (!adopted || token.Value(r.Token).ID() != r.ID): // A minted token shows its own place.
		p.fault(p.number, fmt.Sprintf("the header on line %d cannot be followed, so the row is not read; mend the header", p.badHeader))
	default:
		p.settleTitles(false)
		if cause := p.order.shapeFault(cells, r); cause != "" {
			p.fault(p.number, cause)
		} else {
			p.addRecord(line, r)
		}
	}
}

func (p *parser) addHeader(line string, cells []string) {
	p.settleTitles(false)
	o, cause := readHeader(cells)
	p.order, p.badHeader, p.Headed = o, 0, true
	if cause != "" {
		p.badHeader = p.number
		p.fault(p.number, cause)
		return
	}
	if o.keepsPlaces(roleColumn) {
		p.checks.checkSkipped(&p.File, p.number, line)
	} else {
		p.warn(p.number, "the columns are read as this header names them, but kube-apiserver would not; reorder them as token,user,uid,groups")
		p.checks.stopComparing()
	}
	if columns := o.ignored(cells); columns != "" {
		p.warn(p.number, "these columns are not honoured, and limit no token: "+columns+"; Muster reads token, user, uid, groups and expires")
	}
}

const notARow = "the line is not a row; want token,user,uid[,groups] with a random token that has no space in it, or # before a comment"

// addText takes a line that is no row. Above the table it may be a title.
func (p *parser) addText(line string) {
	if p.started {
		p.fault(p.number, notARow)
		return
	}
	p.titles = append(p.titles, p.number)
	p.Headed = p.Headed || !looksRandom(line) && !token.Value(line).IsMuster() && !strings.HasPrefix(line, "<")
}

// settleTitles reports the text above the table, once it is known whether
// there is a table.
func (p *parser) settleTitles(noTable bool) {
	for _, line := range p.titles {
		if noTable {
			p.fault(line, notARow)
		} else {
			p.warn(line, "a title above the rows is skipped, but kube-apiserver would not skip it; delete it, or give it a random token if it is a row")
		}
	}
	p.started, p.titles = true, nil
}

func (p *parser) addRecord(line string, r record) {
	row, warning, err := r.row(p.order != nil)
	if err != nil {
		p.fault(p.number, err.Error())
		return
	}
	row.Line = p.number
	p.checks.checkRow(&p.File, line, row)
	if warning != "" {
		p.warn(p.number, warning)
	}
	if !p.ended {
		if p.Ending = Unended; p.hasLostItsEnd(row) {
			p.Ending = LikelyCut
			p.warn(p.number, "the last row has no newline and no expiry, as if it was cut short, and may be refused; if it is whole, end it with a newline")
		}
	}
	// The last row with a token wins, as in kube-apiserver.
	if earlier, repeated := p.lineOf[row.Token]; repeated {
		p.fault(earlier, fmt.Sprintf("lines %d and %d have the same token, and the later one wins; delete one", earlier, row.Line))
	}
	p.lineOf[row.Token], p.above = row.Line, row
	p.each(row)
	p.groups += len(row.Groups)
}

// hasLostItsEnd reports whether there is reason to think that a last row with
// no newline once had an expiry.
func (p *parser) hasLostItsEnd(row Row) bool {
	switch {
	case !row.Expires.IsZero():
		return false
	case p.order != nil:
		return slices.Index(p.order, expiresColumn) >= len(p.cells)
	case row.ID != "":
		return row.Role == "user" || !p.above.Expires.IsZero()
	}
	return row.Token.IsMuster() || p.above.ID != "" || !p.above.Expires.IsZero()
}
