package tokenfile

import (
	"slices"
	"strings"

	"github.com/juju/errors"
)

const (
	errOpenQuote  = errors.ConstError("a quote is never closed; close it on the same line")
	errStrayQuote = errors.ConstError("a quote stands inside a cell; quote the whole cell, and double any quote in it")
)

// splitCells appends the trimmed cells of one line to cells. Unlike
// encoding/csv it allows spaces around a quoted cell, and never reads past the
// line, so that one open quote cannot swallow the rows below.
func splitCells(cells []string, line string, delimiter byte) ([]string, error) {
	for more := true; more; {
		var cell, rest string
		cell, rest, more = strings.Cut(line, string(rune(delimiter)))
		if quote := strings.IndexByte(cell, '"'); quote >= 0 {
			quoted, after, closed := cutQuoted(line[quote+1:])
			var trailing string
			trailing, rest, more = strings.Cut(after, string(rune(delimiter)))
			switch {
			case trim(cell[:quote]) != "", trim(trailing) != "":
				return nil, errStrayQuote
			case !closed:
				return nil, errOpenQuote
			}
			cell = quoted
		}
		cells, line = append(cells, trim(cell)), rest
	}
	return cells, nil
}

// cutQuoted cuts s at its first quote that is not doubled.
func cutQuoted(s string) (cell, after string, closed bool) {
	for end := 0; ; end += len(`""`) {
		next := strings.IndexByte(s[end:], '"')
		if next < 0 {
			return "", "", false
		}
		if end += next; !strings.HasPrefix(s[end:], `""`) {
			return strings.ReplaceAll(s[:end], `""`, `"`), s[end+1:], true
		}
	}
}

// delimiters are in order of preference.
const delimiters = ",;\t|"

func isDelimiter(r rune) bool { return strings.ContainsRune(delimiters, r) }

// detectDelimiter returns the delimiter that most of the first rows use. One
// for the whole file keeps a semicolon in a password from splitting it.
func detectDelimiter(text string) byte {
	const sample = 20
	votes := make([]int, len(delimiters))
	voters := 0
	for line := range strings.SplitSeq(text, "\n") {
		if voters == sample {
			break
		}
		if i := strings.IndexByte(delimiters, lineDelimiter(line)); i >= 0 {
			votes[i]++
			voters++
		}
	}
	return delimiters[slices.Index(votes, slices.Max(votes))]
}

// lineDelimiter returns the delimiter that makes a row of line, or 0.
func lineDelimiter(line string) byte {
	if isComment(line) || isEmptyLine(line) {
		return 0
	}
	byComma, _ := splitCells(nil, line, ',')
	if len(byComma) == columnCount && isWrittenTime(byComma[issuedColumn]) && isWrittenTime(byComma[expiresColumn]) {
		return ','
	}
	for _, delimiter := range []byte(delimiters[1:]) {
		cells, _ := splitCells(nil, line, delimiter)
		if len(cells) < requiredColumns {
			continue
		}
		// Commas from the groups on are lists; earlier ones are delimiters.
		if len(byComma) < requiredColumns || !strings.Contains(strings.Join(cells[:requiredColumns], ""), ",") {
			return delimiter
		}
	}
	if len(byComma) >= requiredColumns {
		return ','
	}
	return 0
}

func isWrittenTime(cell string) bool {
	_, ok := parseTime(cell)
	return ok
}

func isComment(line string) bool {
	if line != "" && line[0] != '#' && line[0] != '"' && isGraphicASCII(line[0]) {
		return false
	}
	return strings.HasPrefix(trim(strings.TrimPrefix(trim(line), `"`)), "#")
}

// isEmptyLine reports whether line has nothing but spaces, delimiters and the
// quotes of empty cells.
func isEmptyLine(line string) bool {
	return !strings.ContainsFunc(line, func(r rune) bool {
		return !isBlank(r) && r != '"' && !isDelimiter(r)
	})
}
