//go:build realjuju

package realjuju

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	joins     = 5
	idleHooks = 21
)

// wallTimes reports what docs/reference/performance.md publishes, and holds it to no target.
func wallTimes(t *testing.T, c cluster) {
	var units []string
	var took []time.Duration
	for range joins {
		c.settle()
		unit := c.addUnit(workers, peerMachine)
		c.settle()
		h := c.awaitTokens(unit, held{})
		c.requireAccepted(h.tokens()...)
		units, took = append(units, unit), append(took, h.Served.Sub(h.Asked))
	}
	report(t, "a join, from the worker's request to its tokens", took)

	// Each juju exec has a hook context of its own, with nothing cached.
	took = nil
	for range idleHooks {
		elapsed, err := time.ParseDuration(c.exec(controlPlane+"/leader",
			`start=$(date +%s%N); hooks/update-status >&2 && echo $(($(date +%s%N) - start))ns`))
		require.NoError(t, err)
		took = append(took, elapsed)
	}
	report(t, "an idle update-status on the leader", took)

	c.juju(append([]string{"remove-unit", "--no-prompt"}, units...)...)
	c.await("the workers to go", func() error { return unless(len(c.units(workers)) == 1, "some remain") })
}

func report(t *testing.T, what string, took []time.Duration) {
	slices.Sort(took)
	var load string
	if text, err := os.ReadFile("/proc/loadavg"); err == nil {
		load = fmt.Sprintf("; load average %s on this machine's %d cores", strings.Fields(string(text))[0], runtime.NumCPU())
	}
	t.Logf("%s: median %.2f s of %d, from %.2f to %.2f%s",
		what, took[len(took)/2].Seconds(), len(took), took[0].Seconds(), took[len(took)-1].Seconds(), load)
}
