package identity

import (
	"fmt"
	"strings"
)

const (
	// maxChoices is how many valid choices an error lists.
	maxChoices = 30
	// maxListBytes keeps a list inside one argument of a hook tool, as an adopted
	// user's name can have any length.
	maxListBytes = 120_000
)

// Some joins the first few names, and says how many more there are.
func Some(names []string, few int) string {
	few = min(few, len(names))
	for totalLength(names[:few]) > maxListBytes {
		few--
	}
	if few == len(names) {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}
