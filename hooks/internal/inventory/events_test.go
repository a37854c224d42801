package inventory

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/lib/audit"
)

func TestLinesAreHeldUpToACountOrASizeAndNoneIsLost(t *testing.T) {
	for name, c := range map[string]struct{ lines, groupBytes, held int }{
		"a few":                   {lines: 10, groupBytes: 16, held: 10},
		"many short ones":         {lines: heldLines + 5, groupBytes: 16, held: heldLines},
		"people with many groups": {lines: heldLines, groupBytes: 16 << 10, held: 128},
	} {
		groups, lines := []string{strings.Repeat("g", c.groupBytes)}, make(chan audit.Line, c.lines)
		for i := range uint64(c.lines) {
			lines <- audit.Line{Generation: i, Groups: groups}
		}
		close(lines)
		first, all := hold(lines)
		assert.Len(t, first, c.held, name)
		var order []uint64
		for line := range all {
			order = append(order, line.Generation)
		}
		assert.Len(t, order, c.lines, name)
		assert.True(t, slices.IsSorted(order), name)
	}
}
