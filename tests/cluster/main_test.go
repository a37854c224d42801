package cluster_test

import (
	"testing"

	"github.com/muster-charm/muster/tests/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }
