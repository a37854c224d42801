package listing

import (
	"bufio"
	"encoding/csv"
	"iter"
	"strconv"
	"strings"
	"unicode"
)

func (l Layout[T]) writeCSV(out *bufio.Writer, rows iter.Seq[T]) error {
	w, cells := csv.NewWriter(out), make([]string, len(l.Columns))
	for i, c := range l.Columns {
		cells[i] = c.key
	}
	_ = w.Write(cells)
	for row := range rows {
		for i, c := range l.Columns {
			cells[i] = inert(c.flat(row))
		}
		_ = w.Write(cells)
	}
	w.Flush()
	return w.Error()
}

// inert returns cell so that a spreadsheet shows it as text. It spells out
// control characters, and puts an apostrophe wherever a formula could begin: at
// the start, and after anything at which a spreadsheet may split the cell.
func inert(cell string) string {
	if !isPlain(cell) && strings.ContainsFunc(cell, unicode.IsControl) {
		quoted := strconv.Quote(cell)
		cell = quoted[1 : len(quoted)-1]
	}
	for i := len(cell) - 1; i >= 0; i-- {
		if (i == 0 || cell[i-1] == ',' || cell[i-1] == ';' || cell[i-1] == '|') && isFormula(cell[i:]) {
			cell = cell[:i] + "'" + cell[i:]
		}
	}
	return cell
}

func isFormula(text string) bool {
	text = strings.TrimLeftFunc(text, func(r rune) bool { return r == '"' || unicode.IsSpace(r) })
	return text != "" && strings.IndexByte("-=+@", text[0]) >= 0
}
