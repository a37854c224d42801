// Package scenario_test holds Muster to its promises, with its hooks running in
// this process. See package cluster for how to write a scenario.
package scenario_test

import (
	"testing"

	"github.com/muster-charm/muster/tests/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }
