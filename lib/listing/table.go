package listing

import (
	"bufio"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"
)

const tableTime = "2006-01-02T15:04Z"

// column is a column of the table. An optional one is left out when no entry
// has a value for it.
type column struct {
	title    string
	optional bool
	value    func(Entry) string
}

// The widest values come last, where a narrow terminal wraps them.
var columns = []column{
	{"HOLDER", false, func(e Entry) string { return e.Holder }},
	{"ROLE", true, func(e Entry) string { return e.Role }},
	{"TOKEN-ID", true, func(e Entry) string { return e.TokenID }},
	{"STATE", false, func(e Entry) string { return e.State }},
	{"ISSUED", true, func(e Entry) string { return formatTime(e.Issued, tableTime) }},
	{"EXPIRES", true, func(e Entry) string { return formatTime(e.Expires, tableTime) }},
	{"LAST-USED", true, func(e Entry) string { return formatTime(e.LastUsed, tableTime) }},
	{"USER", false, func(e Entry) string { return e.User }},
	{"GROUPS", true, func(e Entry) string { return strings.Join(e.Groups, ",") }},
	{"NOTE", true, func(e Entry) string { return e.Note }},
}

// widestAligned keeps one long cell from padding every line to its width.
const widestAligned = 100

// renderTable leaves no tab and no trailing space: either would make the YAML
// of `juju run` show the table as one quoted string.
func renderTable(out *bufio.Writer, entries iter.Seq[Entry]) error {
	widths := columnWidths(entries)
	addLine := func(cell func(column) string) {
		const gap = 2
		padding := 0
		for i, c := range columns {
			if widths[i] > 0 {
				text := tableCell(cell(c))
				fmt.Fprintf(out, "%*s%s", padding, "", text)
				padding = max(widths[i]-utf8.RuneCountInString(text), 0) + gap
			}
		}
		fmt.Fprintln(out)
	}
	addLine(func(c column) string { return c.title })
	for e := range entries {
		addLine(func(c column) string { return c.value(e) })
	}
	return nil
}

// columnWidths gives 0 for a column that is left out.
func columnWidths(entries iter.Seq[Entry]) []int {
	widths := make([]int, len(columns))
	for i, c := range columns {
		if !c.optional {
			widths[i] = len(c.title)
		}
	}
	for e := range entries {
		for i, c := range columns {
			value := c.value(e)
			if value == "" {
				continue
			}
			widths[i] = max(widths[i], len(c.title))
			if width := utf8.RuneCountInString(tableCell(value)); width <= widestAligned {
				widths[i] = max(widths[i], width)
			}
		}
	}
	return widths
}

// tableCell quotes text that could break a line or drive a terminal.
func tableCell(text string) string {
	text = strings.ToValidUTF8(strings.TrimSpace(text), "\ufffd")
	switch {
	case text == "":
		return "-"
	case strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }):
		return strconv.Quote(text)
	}
	return text
}
