package listing

import (
	"bufio"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"
)

const (
	gap = 2
	// indent starts each further line of a row.
	indent = "    "
	// widestAligned keeps one long cell from padding every line to its width.
	widestAligned = 100
	// MeasuredRows is how many rows decide the columns, so that a long listing is read only once.
	MeasuredRows = 20_000
)

// placed is a column of a table. One of width zero has no place in the row's
// first line, and its values follow with their key.
type placed[T any] struct {
	Column[T]
	width int
}

// writeTable leaves no tab and no trailing space: either would make the YAML
// of `juju run` show the table as one quoted string. It shortens no value.
func (l Layout[T]) writeTable(out *bufio.Writer, columns []placed[T], rows iter.Seq[T]) {
	line := &liner{out: out, limit: l.width}
	for _, c := range columns {
		if c.width > 0 {
			line.add(c.title(), c.width)
		}
	}
	line.end()
	for row := range rows {
		for _, c := range columns {
			if c.width > 0 {
				line.add(c.cell(row), c.width)
			}
		}
		folded := l.width == 0
		for _, c := range columns {
			if c.width > 0 {
				continue
			}
			if text := c.cell(row); text != emptyCell {
				if !folded {
					line.fold()
				}
				line.add(c.key+": "+text, 0)
				folded = true
			}
		}
		line.end()
	}
}

// place gives a width to each column that has a value, until one does not fit.
func (l Layout[T]) place(rows iter.Seq[T]) []placed[T] {
	var columns []placed[T]
	for _, key := range l.InTable {
		columns = append(columns, placed[T]{Column: l.Columns[slices.IndexFunc(l.Columns, func(c Column[T]) bool { return c.key == key })]})
	}
	if l.InTable == nil {
		for _, c := range l.Columns {
			columns = append(columns, placed[T]{Column: c})
		}
	}
	measured := 0
	for row := range rows {
		for i := range columns {
			columns[i].measure(row)
		}
		if measured++; measured == MeasuredRows {
			break
		}
	}
	used, full := 0, false
	for i := range columns {
		c := &columns[i]
		if c.width > 0 || c.always || i == 0 {
			c.width = max(c.width, len(c.key))
		}
		if full = full || l.width > 0 && i > 0 && c.width > 0 && used+c.width > l.width; full {
			c.width = 0
		} else if c.width > 0 {
			used += c.width + gap
		}
	}
	return columns
}

func (c *placed[T]) measure(row T) {
	if text := c.cell(row); text != emptyCell {
		if cells := cellsOf(text); cells <= widestAligned {
			c.width = max(c.width, cells)
		}
	}
}

const emptyCell = "-"

// cell shows a time to the minute, and quotes text that could break a line or drive a terminal.
func (c Column[T]) cell(row T) string {
	text := strings.TrimSpace(c.flat(row))
	switch {
	case text == "":
		return emptyCell
	case c.time != nil:
		return text[:len(text)-len(":05Z")] + "Z"
	case isPlain(text):
		return text
	}
	text = strings.ToValidUTF8(text, "\ufffd")
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// liner lays pieces of text along a line, and goes on below when one passes the limit.
type liner struct {
	out           *bufio.Writer
	limit         int
	used, padding int
}

// add writes text, and has the next piece start as if it had been so wide.
func (l *liner) add(text string, wide int) {
	cells := cellsOf(text)
	if l.limit > 0 && l.padding > 0 && l.used+l.padding+cells > l.limit {
		l.fold()
	}
	for range l.padding {
		_ = l.out.WriteByte(' ')
	}
	l.used += l.padding
	l.padding = max(wide-cells, 0) + gap
	for l.limit > 0 && l.used+cells > l.limit {
		var head string
		head, text = cut(text, l.limit-l.used)
		_, _ = l.out.WriteString(head)
		l.fold()
		cells, l.padding = cellsOf(text), gap
	}
	_, _ = l.out.WriteString(text)
	l.used += cells
}

func (l *liner) fold() {
	_, _ = l.out.WriteString("\n" + indent)
	l.used, l.padding = len(indent), 0
}

func (l *liner) end() {
	_ = l.out.WriteByte('\n')
	l.used, l.padding = 0, 0
}

// cut takes from text as much as has room, up to a space or a comma if there is one.
func cut(text string, room int) (head, rest string) {
	end, used := len(text), 0
	for i, r := range text {
		if used += cellsOfRune(r); used > room && i > 0 {
			end = i
			break
		}
	}
	if i := strings.LastIndexAny(text[:end], " ,"); i > end/2 {
		end = i + 1
	}
	return strings.TrimRight(text[:end], " "), strings.TrimLeft(text[end:], " ")
}

// cellsOf returns how wide a terminal shows text.
func cellsOf(text string) (cells int) {
	for _, r := range text {
		cells += cellsOfRune(r)
	}
	return cells
}

func cellsOfRune(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}
