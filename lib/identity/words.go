package identity

import (
	"fmt"
	"strings"
)

// maxChoices is how many valid choices an error lists.
const maxChoices = 30

// Some joins the first few names, and says how many more there are.
func Some(names []string, few int) string {
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}
