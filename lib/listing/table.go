package listing

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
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

// renderTable leaves no tab and no trailing space: either would make the YAML
// of `juju run` show the table as one quoted string.
func renderTable(entries []Entry) ([]byte, error) {
	shown := slices.DeleteFunc(slices.Clone(columns), func(c column) bool {
		return c.optional && !slices.ContainsFunc(entries, func(e Entry) bool { return c.value(e) != "" })
	})
	var tabbed bytes.Buffer
	addLine := func(cell func(column) string) {
		for _, c := range shown {
			tabbed.WriteString(tableCell(cell(c)) + "\t")
		}
		tabbed.Bytes()[tabbed.Len()-1] = '\n'
	}
	addLine(func(c column) string { return c.title })
	for _, e := range entries {
		addLine(func(c column) string { return c.value(e) })
	}

	const gap = 2
	var out bytes.Buffer
	aligner := tabwriter.NewWriter(&out, 0, 0, gap, ' ', 0)
	if _, err := tabbed.WriteTo(aligner); err != nil {
		return nil, err
	}
	err := aligner.Flush()
	return out.Bytes(), err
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
