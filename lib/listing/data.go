package listing

import (
	"bufio"
	"encoding/json"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Rows are put together here, not by an encoder: yaml.v3 takes half a minute
// over a full audit trail.

// notation is how JSON or YAML writes one row.
type notation struct {
	open, betweenFields, close   string
	beforeKey, afterKey, inLists string
	text                         func(out []byte, text string) []byte
}

var (
	jsonRow = notation{open: "{", betweenFields: ",", close: "}", beforeKey: `"`, afterKey: `":`, inLists: ",", text: appendJSON}
	yamlRow = notation{open: "- ", betweenFields: "\n  ", close: "\n", afterKey: ": ", inLists: ", ", text: appendYAML}
)

// writeJSON gives each row a line, which suits grep as well as jq.
func (l Layout[T]) writeJSON(out *bufio.Writer, rows iter.Seq[T]) {
	before, end := "[\n", "[]\n"
	for row := range rows {
		_, _ = out.Write(l.appendRow(append(out.AvailableBuffer(), before...), row, &jsonRow))
		before, end = ",\n", "\n]\n"
	}
	_, _ = out.WriteString(end)
}

func (l Layout[T]) writeYAML(out *bufio.Writer, rows iter.Seq[T]) {
	end := "[]\n"
	for row := range rows {
		_, _ = out.Write(l.appendRow(out.AvailableBuffer(), row, &yamlRow))
		end = ""
	}
	_, _ = out.WriteString(end)
}

func (l Layout[T]) appendRow(out []byte, row T, n *notation) []byte {
	before := n.open
	for _, c := range l.Columns {
		if c.omitEmpty && c.flat(row) == "" {
			continue
		}
		out = append(append(append(append(out, before...), n.beforeKey...), c.key...), n.afterKey...)
		before = n.betweenFields
		switch {
		case c.list != nil:
			out = append(out, '[')
			for i, item := range c.list(row) {
				if i > 0 {
					out = append(out, n.inLists...)
				}
				out = n.text(out, item)
			}
			out = append(out, ']')
		case c.number != nil:
			out = append(out, c.flat(row)...)
		default:
			out = n.text(out, c.flat(row))
		}
	}
	return append(out, n.close...)
}

func appendJSON(out []byte, text string) []byte {
	if isPlain(text) {
		return append(append(append(out, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(text) // Any string can be encoded.
	return append(out, quoted...)
}

// yamlWords are what some reader of YAML takes for other than text, unless quoted.
var yamlWords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}

// appendYAML quotes all but a simple name that starts with two letters, which no
// reader takes for a number. Go's escapes are among YAML's.
func appendYAML(out []byte, text string) []byte {
	letter := func(r rune) bool { return 'a' <= r && r <= 'z' }
	other := func(r rune) bool { return !letter(r) && r != '-' && r != '/' && (r < '0' || r > '9') }
	switch {
	case len(text) > 1 && letter(rune(text[0])) && letter(rune(text[1])) && !strings.ContainsFunc(text, other) && !slices.Contains(yamlWords, text):
		return append(out, text...)
	case isPlain(text):
		return append(append(append(out, '"'), text...), '"')
	}
	return strconv.AppendQuote(out, strings.ToValidUTF8(text, "\ufffd"))
}
