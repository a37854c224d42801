package tokenfile

import (
	"slices"
	"strings"
	"unicode"
)

// columnNames are what people call the columns, in lower case and without
// punctuation.
var columnNames = map[string]int{
	"token": tokenColumn, "tokens": tokenColumn, "bearertoken": tokenColumn, "authtoken": tokenColumn,
	"apitoken": tokenColumn, "accesstoken": tokenColumn, "password": tokenColumn, "secret": tokenColumn,
	"user": userColumn, "username": userColumn, "name": userColumn,
	"uid": uidColumn, "userid": uidColumn, "useruid": uidColumn,
	"group": groupsColumn, "groups": groupsColumn,
	"role": roleColumn, "id": idColumn, "tokenid": idColumn, "issued": issuedColumn,
	"expires": expiresColumn, "expiry": expiresColumn,
}

const (
	noColumn          = -1
	longestColumnName = 20
)

const reorderedWarning = "the columns are read as this header names them, but kube-apiserver would not; reorder them as token,user,uid,groups"

func columnNamed(cell string) int {
	if len(cell) > longestColumnName {
		return noColumn
	}
	name := strings.Map(func(r rune) rune {
		if strings.ContainsRune(" -_.()", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, cell)
	if column, known := columnNames[name]; known {
		return column
	}
	return noColumn
}

// order gives the column of each cell in a line. It is nil for the usual order.
type order []int

// readHeader reports whether cells are column names, and in which order.
func readHeader(cells []string) (o order, isHeader bool) {
	if cells[0] != "" && columnNamed(cells[0]) == noColumn {
		return nil, false
	}
	for _, cell := range cells {
		o = append(o, columnNamed(cell))
	}
	// Without its token column, a table must not make tokens of its user names.
	hasUID := slices.Contains(o, uidColumn) && !slices.Contains(o[:min(len(o), requiredColumns)], noColumn)
	if !slices.Contains(o, userColumn) || !slices.Contains(o, tokenColumn) && !hasUID {
		return nil, strings.EqualFold(cells[0], "token")
	}
	if i := slices.Index(o, idColumn); i >= 0 && !slices.Contains(o, uidColumn) {
		o[i] = uidColumn
	}
	for i, column := range o {
		if column != i && column != noColumn {
			return o, true
		}
	}
	return nil, true
}

// arrange returns cells in the usual order. It never returns more than a
// record has, on which gocsv would panic.
func (o order) arrange(cells []string) []string {
	if o == nil {
		return cells[:min(len(cells), columnCount)]
	}
	arranged := make([]string, columnCount)
	for i, cell := range cells[:min(len(cells), len(o))] {
		if column := o[i]; column != noColumn && arranged[column] == "" {
			arranged[column] = cell
		}
	}
	return arranged
}
