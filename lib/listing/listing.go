// Package listing renders rows as a table, JSON, YAML or CSV. It never sees a token.
package listing

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/juju/errors"
)

// What suits an action's result.
const (
	// Width leaves room in 120 columns for the indent that `juju run --format=yaml` adds.
	Width = 114
	// MaxBytes leaves room under Linux's limit on one argument of action-set.
	MaxBytes = 100_000
)

// Format is a way to render rows.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
	YAML  Format = "yaml"
	CSV   Format = "csv"
)

// ParseFormat returns the format with that name, in any case. No name means
// Table.
func ParseFormat(name string) (Format, error) {
	switch format := Format(strings.ToLower(strings.TrimSpace(name))); format {
	case "":
		return Table, nil
	case Table, JSON, YAML, CSV:
		return format, nil
	}
	return "", unknownFormat(name)
}

func unknownFormat(name string) error {
	return errors.WithType(errors.Errorf("cannot use format %q: choose table, json, yaml or csv", name), errors.NotValid)
}

// Layout says how rows of one type are shown.
type Layout[T any] struct {
	Columns []Column[T]
	// InTable names the columns of the table, the most telling first. By default it has them all.
	InTable []string

	width int
}

// Within returns the layout with its table's lines at most so wide. Zero is no limit.
func (l Layout[T]) Within(width int) Layout[T] {
	l.width = width
	return l
}

// Write writes rows in the order given, ending in a newline. It holds one at a
// time, and may range over the first MeasuredRows twice.
func (l Layout[T]) Write(w io.Writer, rows iter.Seq[T], format Format) error {
	return l.write(w, rows, rows, format)
}

// write ranges over rows once. The sample decides a table's columns.
func (l Layout[T]) write(w io.Writer, sample, rows iter.Seq[T], format Format) (err error) {
	out := bufio.NewWriterSize(w, 64<<10) // It keeps its first error, so no write is checked.
	switch format {
	case Table:
		l.writeTable(out, l.place(sample), rows)
	case JSON:
		l.writeJSON(out, rows)
	case YAML:
		l.writeYAML(out, rows)
	case CSV:
		err = l.writeCSV(out, rows)
	default:
		return unknownFormat(string(format))
	}
	if err == nil {
		err = out.Flush()
	}
	return errors.Annotatef(err, "cannot write the listing as %s", format)
}

// Render returns all the rows as an action's result shows them.
func (l Layout[T]) Render(rows []T, format Format) (string, error) {
	var out bytes.Buffer
	err := l.Within(Width).Write(&out, slices.Values(rows), format)
	return out.String(), err
}

// Fit renders as many of the first rows as fit in maxBytes, and says how many
// that is. The result is well formed.
func (l Layout[T]) Fit(rows []T, format Format, maxBytes int) (out string, fitted int, err error) {
	overflows := func(n int) bool {
		out, err = l.Render(rows[:n], format)
		return err != nil || len(out) > maxBytes
	}
	// Doubling first keeps the cost in step with maxBytes, not with rows.
	bound := min(len(rows), 1)
	for !overflows(bound) {
		if bound == len(rows) {
			return out, bound, nil
		}
		bound = min(len(rows), bound*2)
	}
	fitted = sort.Search(bound, func(n int) bool { return overflows(n + 1) })
	if !overflows(fitted) {
		return out, fitted, nil
	}
	if err == nil {
		err = errors.Errorf("cannot fit even an empty listing in %d bytes", maxBytes)
	}
	return "", 0, err
}
