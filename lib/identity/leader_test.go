package identity_test

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/identity"
)

const day = 24 * time.Hour

// leader plays a leader's hooks on a ledger. Its control-plane units serve each
// generation at once, unless they are down.
type leader struct {
	t       testing.TB
	ledger  *identity.Ledger
	now     time.Time
	policy  identity.Policy
	reports identity.Reports
	down    map[string]bool
}

func newLeader(t testing.TB, controlPlane ...string) *leader {
	l := &leader{
		t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), policy: identity.Policy{TTL: 30 * day},
		reports: identity.Reports{}, down: map[string]bool{},
	}
	d := identity.New(identity.Cluster{Model: "model", ClusterName: "kubernetes-test", ServiceAccountKey: []byte("key")}, l.now, rand.Reader)
	d.Configure(identity.Settings{Overlap: 10 * time.Minute})
	for _, unit := range controlPlane {
		d.Ask(identity.Key{Kind: identity.ControlPlane, Name: unit}, 0, node("host-"+unit[len(unit)-1:]))
	}
	l.finish(d)
	l.settle()
	return l
}

func node(name string) identity.Request {
	return identity.Request{User: identity.NodeUserPrefix + name, Group: identity.NodesGroup}
}

func worker(unit string) identity.Key { return identity.Key{Kind: identity.Requirer, Name: unit} }

// hook runs one hook, and reports whether it changed the ledger.
func (l *leader) hook(edit func(*identity.Draft)) bool {
	for _, unit := range l.ledger.ControlPlane() {
		if r := l.reports[unit]; !l.down[unit] {
			r.Served = l.ledger.Generation
			l.reports[unit] = r
		}
	}
	d := l.ledger.Edit(l.now, rand.Reader)
	d.TakeReports(l.reports)
	if edit != nil {
		edit(d)
	}
	return l.finish(d)
}

func (l *leader) finish(d *identity.Draft) bool {
	d.Reconcile(func(string) identity.Policy { return l.policy })
	next, err := d.Finish()
	require.NoError(l.t, err)
	if next != nil {
		l.ledger = next
	}
	return next != nil
}

func (l *leader) settle() {
	for hooks := 0; l.hook(nil); hooks++ {
		require.Less(l.t, hooks, 10, "the ledger never settles")
	}
}

func (l *leader) do(edit func(*identity.Draft)) {
	l.hook(edit)
	l.settle()
}

func (l *leader) wait(d time.Duration) {
	l.now = l.now.Add(d)
	l.settle()
}

func (l *leader) ask(unit string, request identity.Request) {
	l.do(func(d *identity.Draft) { d.Ask(worker(unit), 1, request) })
}

func (l *leader) rotate(s identity.Selector) {
	l.do(func(d *identity.Draft) {
		_, err := d.Rotate(s, "rotate-tokens")
		require.NoError(l.t, err)
	})
}

func (l *leader) holder(unit string) *identity.Holder { return l.ledger.Holder(worker(unit)) }

// kubelet returns the id of the kubelet token that the unit is given, or "".
func (l *leader) kubelet(unit string) string {
	credentials, _ := l.holder(unit).Credentials()
	return credentials.Tokens[identity.Kubelet].ID()
}

// use has the unit make a request with each of its tokens.
func (l *leader) use(unit string) {
	r := l.reports["cp/0"]
	credentials, _ := l.holder(unit).Credentials()
	r.Seen = l.ledger.AwaitedUses(func(id string) (time.Time, bool) { return l.now, strings.Contains(credentials.Revision, id) })
	l.reports["cp/0"] = r
	l.settle()
}

// states counts a holder's tokens by state.
func (l *leader) states(name string) map[identity.State]int {
	states := map[identity.State]int{}
	for r := range l.ledger.Records() {
		if r.Holder.Name == name {
			states[r.StateAt(l.now)]++
		}
	}
	return states
}

type states = map[identity.State]int
