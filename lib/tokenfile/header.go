package tokenfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// columnNames are what people call the columns, in lower case and without
// punctuation. A cell with one of these can mark a line as a header.
var columnNames = map[string]int{
	"token": tokenColumn, "tokens": tokenColumn, "bearertoken": tokenColumn, "authtoken": tokenColumn,
	"apitoken": tokenColumn, "accesstoken": tokenColumn, "apikey": tokenColumn, "password": tokenColumn, "secret": tokenColumn,
	"user": userColumn, "username": userColumn, "login": userColumn,
	"uid": uidColumn, "userid": uidColumn, "useruid": uidColumn,
	"group": groupsColumn, "groups": groupsColumn,
	"role": roleColumn, "id": idColumn, "tokenid": idColumn, "issued": issuedColumn, "issuedat": issuedColumn,
	"expires": expiresColumn, "expiresat": expiresColumn, "expireson": expiresColumn, "expiry": expiresColumn,
	"expirydate": expiresColumn, "expiration": expiresColumn, "expirationdate": expiresColumn,
	"validuntil": expiresColumn, "notafter": expiresColumn,
}

// secondNames stand for a column that no other cell of the header names.
var secondNames = map[string]int{"name": userColumn, "email": userColumn, "id": uidColumn}

const noColumn = -1

// plainName returns cell as the tables of names would have it.
func plainName(cell string) string {
	const longestName = 24
	if len(cell) > longestName {
		return ""
	}
	return strings.Map(func(r rune) rune {
		if !isAlphanumeric(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, cell)
}

func isColumnName(cell string) bool {
	name := plainName(cell)
	_, first := columnNames[name]
	_, second := secondNames[name]
	return first || second
}

// isHeader reports whether cells are meant as the names of columns, whether or
// not readHeader can follow them.
func isHeader(cells []string) bool {
	first := cells[0]
	couldBeRow := !isWords(first) && !strings.Contains(first, " ") && !slices.ContainsFunc(cells, isTheWordToken)
	if couldBeRow || slices.ContainsFunc(cells, looksRandom) {
		return false
	}
	filled := slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell == "" })
	names := slices.Compact(slices.DeleteFunc(slices.Clone(filled), func(cell string) bool { return !isColumnName(cell) }))
	switch {
	case len(names) > 1:
		return true
	case len(filled) < requiredColumns || !all(filled, isWords):
		return false
	case len(names) == 1 && names[0] != first, isTheWordToken(first):
		return true
	}
	return all(filled, isCapitalised) // In another language, perhaps.
}

func isTheWordToken(cell string) bool { return strings.EqualFold(cell, "token") }

func all(cells []string, test func(string) bool) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return !test(cell) })
}

// order gives the column of each cell in a line. It is nil for the usual order.
type order []int

// readHeader returns the order that a header gives, or why it gives none.
func readHeader(cells []string) (o order, fault string) {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	o = slices.Repeat(order{noColumn}, len(cells))
	for _, names := range []map[string]int{columnNames, secondNames} {
		taken := slices.Clone(o)
		for i, cell := range cells {
			column, known := names[plainName(cell)]
			if !known || slices.Contains(taken, column) {
				continue
			}
			if other := slices.Index(o, column); other >= 0 {
				return nil, fmt.Sprintf("columns %d and %d of the header mean the same; rename or delete one", other+1, i+1)
			}
			o[i] = column
		}
	}
	switch {
	case !slices.Contains(o, tokenColumn):
		return nil, "the header names no token column; name the columns token,user,uid,groups, or delete the line if it is a title"
	case !slices.Contains(o, userColumn):
		return nil, "the header names no user column; name the columns token,user,uid,groups"
	case len(o) >= requiredColumns && o.keepsPlaces(len(o)):
		return nil, ""
	}
	// A role means something only beside Muster's id.
	if i := slices.Index(o, roleColumn); i >= 0 && !slices.Contains(o, idColumn) {
		o[i] = noColumn
	}
	return o, ""
}

// keepsPlaces reports whether the first n cells are in their usual places.
func (o order) keepsPlaces(n int) bool {
	for i, column := range o[:min(n, len(o))] {
		if column != i {
			return false
		}
	}
	return true
}

// ignored lists the first few numbers of the named columns that are not read.
func (o order) ignored(header []string) string {
	const few = 10
	var numbers []string
	for i, column := range o {
		if column == noColumn && header[i] != "" {
			numbers = append(numbers, strconv.Itoa(i+1))
		}
	}
	if len(numbers) > few {
		numbers = append(numbers[:few], "and more")
	}
	return strings.Join(numbers, ", ")
}

// arrange puts cells in the usual order.
func (o order) arrange(cells []string) record {
	var c [columnCount]string
	if o == nil {
		copy(c[:], cells)
	}
	for i, column := range o[:min(len(o), len(cells))] {
		if column != noColumn {
			c[column] = cells[i]
		}
	}
	return record{c[tokenColumn], c[userColumn], c[uidColumn], c[groupsColumn], c[roleColumn], c[idColumn], c[issuedColumn], c[expiresColumn]}
}
