// Package e2e_test runs the packed charm against real API servers. Its clusters
// are Packed; see package cluster.
package e2e_test

import (
	"maps"
	"testing"

	"github.com/muster-charm/muster/tests/cluster"
)

func TestMain(m *testing.M) {
	openSeats()
	cluster.Main(m)
}

// lateGC, in the environment of kubectl, saves much of the CPU time of its start.
const lateGC = "GOGC=400"

// packed returns the options of a Packed cluster that starts each API server once.
// By default that takes two starts: calico needs a running server before it can say
// that it has privileged pods. The tests of rights and of takeover leave it so.
func packed(options cluster.Options) cluster.Options {
	config := map[string]string{"allow-privileged": "true"}
	maps.Copy(config, options.Config)
	options.Mode, options.Thrifty, options.Config = cluster.Packed, true, config
	return options
}

// quick is packed, for a test that is about what happens once its units are up.
func quick(options cluster.Options) cluster.Options {
	options.QuickStart = true
	return packed(options)
}
