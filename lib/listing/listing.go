// Package listing renders an inventory of tokens. It never sees a token.
package listing

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/juju/errors"
)

// Entry describes one token.
type Entry struct {
	Holder, Application, Role, User string
	Groups                          []string
	TokenID, State                  string
	// A zero time is shown as empty.
	Issued, Expires, LastUsed time.Time
	// Note is a remark such as "shared", or the reason for a person's token.
	Note string
}

// Format is a way to render entries.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
	YAML  Format = "yaml"
	CSV   Format = "csv"
)

// renderers need not check their writes: a bufio.Writer keeps its first error.
var renderers = map[Format]func(*bufio.Writer, iter.Seq[Entry]) error{
	Table: renderTable, JSON: renderJSON, YAML: renderYAML, CSV: renderCSV,
}

// ParseFormat returns the format with that name, in any case. No name means
// Table.
func ParseFormat(name string) (Format, error) {
	format := Format(strings.ToLower(strings.TrimSpace(name)))
	if format == "" {
		return Table, nil
	}
	if renderers[format] == nil {
		return "", unknownFormat(name)
	}
	return format, nil
}

func unknownFormat(name string) error {
	return errors.WithType(errors.Errorf("cannot use format %q: choose table, json, yaml or csv", name), errors.NotValid)
}

// Write writes entries in the order given, ending in a newline. It holds one at
// a time, and may range over them twice.
func Write(w io.Writer, entries iter.Seq[Entry], format Format) error {
	render := renderers[format]
	if render == nil {
		return unknownFormat(string(format))
	}
	out := bufio.NewWriter(w)
	err := render(out, entries)
	if err == nil {
		err = out.Flush()
	}
	return errors.Annotatef(err, "cannot write the listing as %s", format)
}

// Render returns what Write would write.
func Render(entries []Entry, format Format) ([]byte, error) {
	var out bytes.Buffer
	err := Write(&out, slices.Values(entries), format)
	return out.Bytes(), err
}

// Fit renders as many of the first entries as fit in maxBytes, and says how
// many that is. The result is well formed.
func Fit(entries []Entry, format Format, maxBytes int) (out []byte, rows int, err error) {
	overflows := func(n int) bool {
		out, err = Render(entries[:n], format)
		return err != nil || len(out) > maxBytes
	}
	// Doubling first keeps the cost in step with maxBytes, not with entries.
	bound := min(len(entries), 1)
	for !overflows(bound) {
		if bound == len(entries) {
			return out, bound, nil
		}
		bound = min(len(entries), bound*2)
	}
	rows = sort.Search(bound, func(n int) bool { return overflows(n + 1) })
	if !overflows(rows) {
		return out, rows, nil
	}
	if err == nil {
		err = errors.Errorf("cannot fit even an empty listing in %d bytes", maxBytes)
	}
	return nil, 0, err
}
