package bench_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func TestMain(m *testing.M) { cluster.Main(m) }

const (
	applications = 10
	mostWorkers  = 5000
	burstWorkers = 200
)

// fleet is a control plane with the relations of the charmed-kubernetes
// bundle, and workers in ten applications.
type fleet struct {
	*cluster.Cluster
	t       testing.TB
	pools   []*cluster.Pool
	workers int
}

func newFleet(t testing.TB, options cluster.Options) *fleet {
	f := &fleet{Cluster: cluster.Start(t, options), t: t}
	f.AddBalancer()
	for i := range applications {
		f.pools = append(f.pools, f.AddPool(fmt.Sprintf("kubernetes-worker-%c", 'a'+i), 0))
	}
	f.Settle()
	return f
}

// growTo seats workers, and lets one update-status find them all.
func (f *fleet) growTo(workers int) {
	for ; f.workers < workers; f.workers++ {
		f.pools[f.workers%applications].Seat(1)
	}
	f.UpdateStatus()
	if f.EasyRSA != nil {
		f.WaitActive()
		require.Contains(f.t, f.Leader().Status.Message, fmt.Sprintf("Serving %d workers in %d applications", workers, applications))
	}
}

// join adds a worker, and returns the control plane's hooks from its request
// until all is quiet. The worker's agent is then paused like the seated ones,
// or it would run a hook for every later join.
func (f *fleet) join() []*juju.Record {
	worker := f.pools[0].Add()
	f.workers++
	// Holding the request back until the worker has joined leaves Juju no choice of order.
	worker.Ask(hooktool.Bag{"kubelet_user": ""})
	f.settleInTurn(worker.Unit)
	worker.Ask(nil)
	hooks := f.settleInTurn(worker.Unit)
	require.NoError(f.t, worker.Waiting)
	require.True(f.t, f.Accepts(worker.Kubelet))
	worker.Pause()
	return hooks
}

// settleInTurn is Settle in a fixed order, with the leader last, so that one
// join's hooks can be compared with another's. It returns the control plane's.
func (f *fleet) settleInTurn(others ...*juju.Unit) (hooks []*juju.Record) {
	for ran := true; ran; {
		ran = false
		for _, u := range slices.Backward(slices.Concat(f.App.Units(), others)) {
			records := u.Settle()
			ran = ran || len(records) > 0
			if u.Application == f.App {
				hooks = append(hooks, records...)
			}
		}
	}
	return hooks
}

// idle runs two hooks with nothing to do on each control-plane unit: one for a
// change that means nothing to Muster, and update-status.
func (f *fleet) idle() (changed, updateStatus []*juju.Record) {
	f.UpdateStatus() // The first of a day shares the last use of tokens.
	pool := f.pools[0]
	pool.Relation.SetUnitBag(pool.Worker(0).Unit, hooktool.Bag{"gpu": strconv.Itoa(len(f.History))})
	changed = f.settleInTurn()
	for _, cp := range f.ControlPlanes() {
		updateStatus = append(updateStatus, cp.UpdateStatus())
	}
	require.Len(f.t, changed, len(updateStatus))
	return changed, updateStatus
}

// burst starts a cluster, adds workers that have all asked before the control
// plane runs a hook, and returns how often creds changed until all was quiet.
func burst(t testing.TB, options cluster.Options) (changes int) {
	f := &fleet{Cluster: cluster.Start(t, options), t: t}
	pool := f.AddPool("kubernetes-worker", 0)
	f.Settle()
	for range burstWorkers {
		pool.Add().Settle()
	}
	published := func() string { return pool.Relation.UnitBag(f.Leader().Unit)[kubecontrol.CredsKey] }
	last := published()
	f.AfterHook(func(*juju.Record) {
		if published() != last {
			last = published()
			changes++
		}
	})
	f.settleInTurn()
	creds, err := kubecontrol.DecodeCreds(last)
	require.NoError(t, err)
	require.Len(t, creds, burstWorkers)
	return changes
}

func (f *fleet) sealedBytes() int {
	sealed := f.Peers().AppBag(f.App)["muster-ledger"]
	require.NotEmpty(f.t, sealed)
	return len(sealed)
}

func calls(hook *juju.Record) int    { return len(hook.Calls) }
func commands(hook *juju.Record) int { return len(hook.Commands) }

func each[T any](hooks []*juju.Record, measure func(*juju.Record) T) []T {
	values := make([]T, len(hooks))
	for i, hook := range hooks {
		values[i] = measure(hook)
	}
	return values
}

func most(hooks []*juju.Record, count func(*juju.Record) int) int {
	return slices.Max(each(hooks, count))
}

// listing runs list-identities. It returns the size of the longest argument
// that carried a result, and how many rows the file with the whole listing has.
func (f *fleet) listing() (longestArgument, rows int) {
	action := f.Leader().Run("list-identities", juju.Params{"format": "json"})
	require.Empty(f.t, action.Failure)
	for _, call := range action.Calls {
		for _, arg := range call.Args {
			longestArgument = max(longestArgument, len(arg))
		}
	}
	whole, err := os.ReadFile(action.Results["file"])
	require.NoError(f.t, err)
	var entries []json.RawMessage
	require.NoError(f.t, json.Unmarshal(whole, &entries))
	require.True(f.t, json.Valid([]byte(action.Results["identities"])))
	return longestArgument, len(entries)
}
