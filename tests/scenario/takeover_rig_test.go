package scenario_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/stock"
)

const (
	takeOverPage = "../../docs/how-to/take-over.md"
	goBackPage   = "../../docs/how-to/go-back.md"
)

// stockRig is a Full cluster of the stock charm's, with metal/0 and vm/0.
type stockRig struct {
	rig
	site    *stock.Site
	workers []*charms.Worker
	// old has every token that the leader accepted, and were says as whom.
	old  map[string]token.Value
	were map[string]stock.Subject
	// spared ends the killing of hooks.
	spared bool
}

func newStockRig(t *testing.T, options stock.Options) *stockRig {
	t.Helper()
	options.Mode = cluster.Full
	site := stock.Deploy(t, options)
	r := &stockRig{rig: rig{Cluster: site.Cluster, t: t}, site: site, old: map[string]token.Value{}}
	metal := r.AddPool("metal", 1)
	r.Settle()
	r.vm = r.AddPool("vm", 1)
	r.workers = append(metal.Workers(), r.vm.Workers()...)
	if options.TokenFile || options.Reactive {
		r.Settle()
		return r
	}
	r.vm.Schemas = []int{0, 1}
	metal.RelateTokens()
	r.Settle()
	r.old = site.Age()
	r.were = stock.Who(r.Leader(), r.old)
	require.Len(t, r.were, len(r.old))
	return r
}

func (r *stockRig) takeOver() []*juju.Record {
	r.t.Helper()
	r.site.Refresh()
	records := r.Settle()
	requireUnitsActive(r.t, r.Cluster)
	return records
}

// requireOldTokens checks that the units take each old token for who it was.
func (r *stockRig) requireOldTokens(when any, units ...*cluster.ControlPlane) {
	r.t.Helper()
	for _, cp := range units {
		now, were := stock.Who(cp, r.old), maps.Clone(r.were)
		if cp.Number != 0 && !cp.Accepts(r.old["made-by-hand"]) {
			// It has no ledger yet, and that row was only in the first unit's file.
			delete(were, "row")
			delete(now, "row")
		}
		require.Equal(r.t, were, now, "on %s after %v", cp, when)
	}
}

// requireWorkers checks that every unit accepts what the workers hold. It looks
// at the services, where rig.requireServed looks at Muster's files.
func (r *stockRig) requireWorkers(when any) {
	r.t.Helper()
	for _, cp := range r.ControlPlanes() {
		for _, w := range r.workers {
			who := stock.Who(cp, map[string]token.Value{"kubelet": w.Kubelet, "proxy": w.Proxy, "client": w.Client})
			require.Len(r.t, who, 3, "%s on %s after %v", w, cp, when)
			require.Equal(r.t, w.User(), who["kubelet"].User)
		}
	}
}

// rotateAway has every unit use its new tokens, and waits out the overlap.
func (r *stockRig) rotateAway() {
	r.t.Helper()
	for _, cp := range r.ControlPlanes() {
		cp.UseOwnTokens()
	}
	for _, w := range r.workers {
		if w.Metrics != "" {
			r.Use(w.Metrics)
		}
	}
	r.finishRotation(r.workers...)
}

// people returns the listed tokens that no unit holds, which have a note.
func (r *stockRig) people(note string) []listed {
	r.t.Helper()
	return slices.DeleteFunc(r.list(r.Leader(), juju.Params{"role": "user"}), func(e listed) bool { return e.Note != note })
}

func usersOf(entries []listed) (users []string) {
	for _, e := range entries {
		users = append(users, e.User)
	}
	return users
}

func (r *stockRig) hasSecretWith(tok token.Value) bool {
	return slices.Contains(slices.Collect(maps.Values(r.site.SecretTokens())), tok)
}

// requireDead checks that no unit's services accept any of the tokens.
func (r *stockRig) requireDead(when any, tokens map[string]token.Value) {
	r.t.Helper()
	for _, cp := range r.ControlPlanes() {
		require.Empty(r.t, stock.Who(cp, tokens), "on %s after %v", cp, when)
	}
}
