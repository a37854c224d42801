package listing

import (
	"bufio"
	"encoding/csv"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

func renderCSV(out *bufio.Writer, entries iter.Seq[Entry]) error {
	w := csv.NewWriter(out)
	_ = w.Write([]string{
		"holder", "application", "role", "user", "groups", "token-id", "state", "issued", "expires", "last-used", "note",
	})
	for e := range entries {
		_ = w.Write([]string{
			inert(e.Holder), inert(e.Application), inert(e.Role), inert(e.User), inert(strings.Join(e.Groups, ",")),
			inert(e.TokenID), inert(e.State), timestamp(e.Issued), timestamp(e.Expires), timestamp(e.LastUsed), inert(e.Note),
		})
	}
	w.Flush()
	return w.Error()
}

// formula finds where a formula could begin: at the start of a cell, or after
// anything at which a spreadsheet may split it.
var formula = regexp.MustCompile(`(^|[,;|])([\s\pZ"]*[-=+@])`)

// inert returns cell so that a spreadsheet shows it as text. It spells out
// control characters, and puts an apostrophe before any formula.
func inert(cell string) string {
	if strings.ContainsFunc(cell, unicode.IsControl) {
		quoted := strconv.Quote(cell)
		cell = quoted[1 : len(quoted)-1]
	}
	if !strings.ContainsAny(cell, "-=+@") {
		return cell
	}
	return formula.ReplaceAllString(cell, "$1'$2")
}
