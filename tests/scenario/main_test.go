// Package scenario_test holds Muster to its promises, with its hooks running in
// this process. See package cluster for how to write a scenario.
package scenario_test

import (
	"testing"

	"github.com/muster-charm/muster/tests/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }

// long marks a test that repeats a story at every step, in many orders or on every day.
func long(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the long scenarios")
	}
}
