package listing

import (
	"strconv"
	"strings"
	"time"
)

// Column is one value of a row. Its key names it in JSON, YAML and CSV, and in
// capitals in a table.
type Column[T any] struct {
	key string
	// One of these is set.
	text   func(T) string
	list   func(T) []string
	time   func(T) time.Time
	number func(T) uint64

	omitEmpty, always bool
}

// Text is a column of text.
func Text[T any](key string, value func(T) string) Column[T] { return Column[T]{key: key, text: value} }

// List is a column of lists. A table and CSV put commas between the items.
func List[T any](key string, value func(T) []string) Column[T] {
	return Column[T]{key: key, list: value}
}

// Time is a column of times, shown in UTC. The zero time is empty.
func Time[T any](key string, value func(T) time.Time) Column[T] {
	return Column[T]{key: key, time: value}
}

// Number is a column of whole numbers.
func Number[T any](key string, value func(T) uint64) Column[T] {
	return Column[T]{key: key, number: value}
}

// OmitEmpty has JSON and YAML leave the key out of a row that has no value for it.
func (c Column[T]) OmitEmpty() Column[T] {
	c.omitEmpty = true
	return c
}

// Always has a table show the column even if no row has a value for it.
func (c Column[T]) Always() Column[T] {
	c.always = true
	return c
}

func (c Column[T]) title() string { return strings.ToUpper(c.key) }

// flat returns the value as one piece of text.
func (c Column[T]) flat(row T) string {
	switch {
	case c.text != nil:
		return c.text(row)
	case c.list != nil:
		return strings.Join(c.list(row), ",")
	case c.number != nil:
		return strconv.FormatUint(c.number(row), 10)
	}
	if t := c.time(row); !t.IsZero() {
		return t.UTC().Format(time.RFC3339)
	}
	return ""
}

// isPlain reports whether text is printable ASCII that needs no escape between double quotes.
func isPlain(text string) bool {
	for i := range len(text) {
		if b := text[i]; b < ' ' || b > '~' || b == '"' || b == '\\' {
			return false
		}
	}
	return true
}
