package clients

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"
)

// leaves is an object as a sorted list of its values, each with the way to it,
// such as: spec ports 0 name="dns". An empty map or list is a value too, as an
// empty selector selects everything.
type leaves []string

func leavesOf(object json.RawMessage) (leaves, error) {
	var fields map[string]any
	if len(object) > 0 {
		if err := json.Unmarshal(object, &fields); err != nil {
			return nil, errors.Annotate(err, "cannot read the object")
		}
	}
	var all leaves
	for key, value := range fields {
		all = all.with(key, value)
	}
	slices.Sort(all)
	return all, nil
}

func (ls leaves) with(path string, value any) leaves {
	before := len(ls)
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			ls = ls.with(path+" "+key, child)
		}
	case []any:
		for i, child := range value {
			ls = ls.with(path+" "+strconv.Itoa(i), child)
		}
	}
	if len(ls) == before {
		ls = append(ls, leaf(path, value))
	}
	return ls
}

func leaf(path string, value any) string {
	text, _ := json.Marshal(value) // It is text, or was read from JSON.
	return path + "=" + string(text)
}

func (ls leaves) has(leaf string) bool {
	_, found := slices.BinarySearch(ls, leaf)
	return found
}

func (ls leaves) without(others leaves) leaves {
	return slices.DeleteFunc(slices.Clone(ls), others.has)
}

// outside returns the leaves that match no pattern. A pattern is a regular
// expression for a whole leaf, or for the way to a field with all that is in it.
func (ls leaves) outside(patterns ...string) leaves {
	return slices.DeleteFunc(slices.Clone(ls), regexp.MustCompile(`^(`+strings.Join(patterns, "|")+`)( |=|$)`).MatchString)
}

// exactly is the pattern for one value of one field.
func exactly(path, value string) string { return regexp.QuoteMeta(leaf(path, value)) }

// fieldOf leaves out the value, which may be secret.
func fieldOf(leaf string) string {
	path, _, _ := strings.Cut(leaf, "=")
	return strings.ReplaceAll(path, " ", ".")
}
