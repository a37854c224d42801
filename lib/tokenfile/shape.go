package tokenfile

import (
	"slices"
	"strings"
)

// shapeFault says why cells, which r arranges, cannot be in the places where
// they stand. It returns "" if they can.
func (o order) shapeFault(cells []string, r record) string {
	const shifted = `the columns are shifted; quote the groups, as in "dev,ops", and want token,user,uid,groups,role,id,issued,expires`
	if o != nil {
		if len(cells) > len(o) && !all(cells[len(o):], isEmpty) {
			return `the line has more cells than the header; quote any cell with a list in it, as in "dev,ops"`
		}
		return ""
	}
	if len(cells) < requiredColumns {
		return "the uid column is missing; want token,user,uid[,groups]"
	}
	for i := roleColumn; i < len(cells); i++ {
		if i != idColumn && isID(cells[i]) || i != issuedColumn && i != expiresColumn && isDate(cells[i]) {
			return shifted
		}
	}
	switch {
	case !isID(r.ID) && !isDate(r.Issued) && !isDate(r.Expires) && isTwoRows(cells):
		return "the line looks like two rows that have run together; put a newline between them"
	case r.hasMusterColumns() && len(cells) < columnCount:
		return "the row ends before its expires column, as if it was cut short; restore it, or give all eight columns"
	case len(cells) > columnCount && r.hasMusterColumns() && r.Expires == "" && !all(cells[columnCount:], isEmpty):
		return shifted
	}
	return ""
}

// isTwoRows finds a second token, with a user and a uid after it.
func isTwoRows(cells []string) bool {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return len(cells) > roleColumn && slices.ContainsFunc(cells[uidColumn:len(cells)-2], looksRandom)
}

// hasOtherDelimiter reports whether the first cell of line, which is not in
// quotes, is a whole row by another delimiter than the file's.
func hasOtherDelimiter(line string, delimiter byte) bool {
	first, _, _ := strings.Cut(line, string(rune(delimiter)))
	if !strings.ContainsAny(first, delimiters) || strings.HasPrefix(trim(first), `"`) {
		return false
	}
	own := lineDelimiter(line)
	return own != 0 && own != delimiter
}

func isEmpty(cell string) bool { return cell == "" }
