// Package words puts lists and counts into messages.
package words

import (
	"fmt"
	"strings"
)

const (
	// InStatus is how many names a status lists.
	InStatus = 3
	// InError is how many valid choices an error lists.
	InError = 30
	// InResult is how many names an action's result lists.
	InResult = 300

	// maxListBytes keeps a list inside one argument of a hook tool, however long its names.
	maxListBytes = 120_000
)

// List joins the first names, up to most, and says how many more there are.
func List[T ~string](names []T, most int) string {
	var shown []string
	size := 0
	for _, name := range names[:min(most, len(names))] {
		if size += len(name) + 1; size > maxListBytes {
			break
		}
		shown = append(shown, string(name))
	}
	if len(shown) == len(names) {
		return strings.Join(shown, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-len(shown))
}

// Count gives a number with the words that fit it, such as "1 token".
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
