package cluster_test

import (
	"testing"

	"muster/tests/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }
