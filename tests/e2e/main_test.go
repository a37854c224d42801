// Package e2e_test runs the packed charm against real API servers. Its clusters
// are Packed; see package cluster.
package e2e_test

import (
	"testing"

	"github.com/muster-charm/muster/tests/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }
