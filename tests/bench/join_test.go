package bench_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/tests/cluster"
)

// wholeJoinCalls is half of the 148 that a join took when every hook ran every handler.
const wholeJoinCalls = 74

// wholeJoin returns the hook-tool calls of all the hooks that one new worker
// brings, on a lone unit with only a CA and etcd.
func wholeJoin(t testing.TB, mode cluster.Mode, sizes ...int) (totals []int) {
	f := &fleet{Cluster: cluster.Start(t, cluster.Options{Mode: mode, Without: []string{"containerd", "calico"}, Unwatched: true}), t: t}
	pool := f.AddPool("kubernetes-worker", 0)
	f.Settle()
	for _, size := range sizes {
		pool.Seat(size - len(pool.Units()))
		f.UpdateStatus()
		worker, total := pool.Add(), 0
		worker.Settle()
		hooks := f.settleInTurn(worker.Unit)
		require.NoError(t, worker.Waiting)
		worker.Pause()
		for _, hook := range hooks {
			total += calls(hook)
		}
		t.Logf("at %d workers, %v calls", size, each(hooks, calls))
		totals = append(totals, total)
	}
	return totals
}

func TestAWholeJoinSkipsWhatItDoesNotChange(t *testing.T) {
	assert.LessOrEqual(t, slices.Max(wholeJoin(t, cluster.Full, 1, 50)), wholeJoinCalls)
}

// BenchmarkWholeJoin counts those calls at the smallest size and the largest.
func BenchmarkWholeJoin(b *testing.B) {
	s := samples{}
	for b.Loop() {
		s.count("join-calls", slices.Max(wholeJoin(b, cluster.Full, applications, mostWorkers)))
	}
	s.report(b)
}
