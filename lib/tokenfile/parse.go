package tokenfile

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gocarina/gocsv"
	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
)

// batchLines is how many lines gocsv decodes at a time. It keeps the cells of
// a large file from all being in memory at once.
const batchLines = 256

// Parse reads a token file. A bad line becomes a Problem and costs no other
// line. Only a file or a line over its limit is an error.
func Parse(data []byte) (File, error) { return parse(string(data)) }

func parse(data string) (File, error) {
	if len(data) > MaxFileBytes {
		return File{}, errFileTooLarge
	}
	text, err := decode(data)
	if err != nil {
		return File{}, err
	}
	text = withLF(text)
	if strings.Trim(text, "\x00\n") == "" && strings.Contains(text, "\x00") {
		return File{Problems: []Problem{{1, true, "the file has only NUL bytes, as after a crash; restore it"}}}, nil
	}
	p := newParser(text)
	number := 0
	for line := range strings.SplitSeq(text, "\n") {
		if number++; len(line) > MaxLineBytes {
			return File{}, errors.WithType(errors.Errorf("line %d is over the limit of 64 KiB", number), errors.NotValid)
		}
		p.addLine(number, line)
		if len(p.batch.lines) == batchLines {
			if err := p.decodeBatch(); err != nil {
				return File{}, err
			}
		}
	}
	if err := p.decodeBatch(); err != nil {
		return File{}, err
	}
	p.file.Rows = slices.DeleteFunc(p.file.Rows, func(r Row) bool { return r.Token == "" })
	sortProblems(p.file.Problems)
	return p.file, nil
}

type parser struct {
	delimiter byte
	order     order
	batch     batch
	records   []record // Reused for each batch.
	file      File
	rowOf     map[token.Value]int // Index in file.Rows.
	// started is true from the first header or row on. Text above is a title.
	started bool
	titles  []int // Indexes in file.Problems.
}

func newParser(text string) *parser {
	const shortestLikelyLine = 64
	rows := min(strings.Count(text, "\n"), len(text)/shortestLikelyLine)
	return &parser{
		delimiter: detectDelimiter(text),
		file:      File{Rows: make([]Row, 0, rows), Blank: trim(text) == ""},
		rowOf:     make(map[token.Value]int, rows),
	}
}

func (p *parser) fault(line int, cause string) {
	p.file.Problems = append(p.file.Problems, Problem{line, true, cause})
}

func (p *parser) warn(line int, cause string) {
	p.file.Problems = append(p.file.Problems, Problem{line, false, cause})
}

// addLine queues a line for decoding, unless it cannot be a row.
func (p *parser) addLine(number int, line string) {
	if isEmptyLine(line) || isComment(line) {
		return
	}
	cells, err := splitCells(p.batch.spare[len(p.batch.lines)][:0], line, p.delimiter)
	switch {
	case strings.Contains(line, "\x00"):
		p.fault(number, "the line has NUL bytes, as after a crash or in UTF-16 with no byte-order mark; restore the file, or save it as UTF-8")
	case !utf8.ValidString(line):
		p.fault(number, "the encoding is not UTF-8; save the file as UTF-8")
	case !isPrintableASCII(line) && strings.ContainsAny(line, curlyQuotes):
		p.fault(number, `the line has curly quotes; use straight ones (")`)
	case err != nil:
		p.fault(number, err.Error())
	default:
		p.addCells(number, cells)
	}
}

func (p *parser) addCells(number int, cells []string) {
	if o, isHeader := readHeader(cells); isHeader && !isLoneCell(cells) {
		if p.order = o; o != nil {
			p.warn(number, reorderedWarning)
		}
		p.start()
		return
	}
	cells = p.order.arrange(cells)
	switch {
	case isLoneCell(cells) || strings.Contains(cells[tokenColumn], " "):
		if !p.started {
			p.titles = append(p.titles, len(p.file.Problems))
		}
		p.fault(number, "the line is not a row; want token,user,uid[,groups] with no space in the token, or # before a comment")
	case len(cells) < requiredColumns:
		p.fault(number, "the uid column is missing; want token,user,uid[,groups]")
	default:
		p.start()
		p.batch.cells = append(p.batch.cells, cells)
		p.batch.lines = append(p.batch.lines, number)
	}
}

// isLoneCell reports whether every cell after the first is empty.
func isLoneCell(cells []string) bool {
	return !slices.ContainsFunc(cells[1:], func(cell string) bool { return cell != "" })
}

// start notes that the table has begun, which makes the text above it a title.
func (p *parser) start() {
	for _, i := range p.titles {
		p.file.Problems[i].Fault = false
		p.file.Problems[i].Cause = "a title above the rows is skipped, but kube-apiserver would not skip it; delete it"
	}
	p.started, p.titles = true, nil
}

func (p *parser) decodeBatch() error {
	if len(p.batch.lines) == 0 {
		return nil
	}
	if err := gocsv.UnmarshalCSVWithoutHeaders(&p.batch, &p.records); err != nil {
		return errors.Annotate(err, "cannot decode the rows")
	}
	for i, number := range p.batch.lines {
		row, warning, err := p.records[i].row()
		if err != nil {
			p.fault(number, err.Error())
			continue
		}
		if warning != "" {
			p.warn(number, warning)
		}
		row.Line = number
		p.addRow(row)
	}
	p.batch.cells, p.batch.lines, p.batch.next = p.batch.cells[:0], p.batch.lines[:0], 0
	return nil
}

// addRow lets the last row with a token win, as kube-apiserver does.
func (p *parser) addRow(row Row) {
	if i, repeated := p.rowOf[row.Token]; repeated {
		earlier := p.file.Rows[i].Line
		p.fault(earlier, fmt.Sprintf("lines %d and %d have the same token, and the later one wins; delete one", earlier, row.Line))
		p.file.Rows[i] = Row{}
	}
	p.rowOf[row.Token] = len(p.file.Rows)
	p.file.Rows = append(p.file.Rows, row)
}

func sortProblems(problems []Problem) {
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
}

// batch is lines that are already split, as a gocsv.CSVReader.
type batch struct {
	cells [][]string
	lines []int
	next  int
	// spare is room for the cells of each line.
	spare [batchLines][columnCount]string
}

func (b *batch) Read() ([]string, error) {
	if b.next == len(b.cells) {
		return nil, io.EOF
	}
	b.next++
	return b.cells[b.next-1], nil
}

func (b *batch) ReadAll() ([][]string, error) {
	rest := b.cells[b.next:]
	b.next = len(b.cells)
	return rest, nil
}
