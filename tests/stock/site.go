// Package stock stands in for the stock kubernetes-control-plane charm and its
// webhook, so that a test can refresh a cluster from it and back to it. It
// lays out and reads the cluster with none of the code of lib/stock.
//
// It departs from the real charm in two ways. It restarts a service only when
// that has changed, and not in every hook. Its webhook sees a Secret at once,
// and not within a minute.
package stock

import (
	"maps"
	"os"
	"slices"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// Options says what to deploy. Mode is Full or Packed.
type Options struct {
	cluster.Options
	// TokenFile lays the cluster out as 1.18 does, and not as 1.35.
	TokenFile bool
	// Reactive lays it out as 1.19 to 1.28 do. It needs Mode Full.
	Reactive bool
	// Encrypted has the API servers encrypt Secrets, as with Vault.
	Encrypted bool
}

// usesLeaderSettings is true before 1.29, which brought the relation "peer".
func (o Options) usesLeaderSettings() bool { return o.TokenFile || o.Reactive }

// Site is a cluster that began under the stock charm.
type Site struct {
	*cluster.Cluster
	// Hook is the hook or action of Muster's that is running, if any.
	Hook *juju.Context
	// Vault has to be set before the first hook of a vault-kv relation, which needs Encrypted.
	Vault *charms.Vault

	t       cluster.TB
	options Options
	units   map[*cluster.ControlPlane]*unit
}

// Deploy deploys the stock charm, and runs no hook.
func Deploy(t cluster.TB, options Options) *Site {
	t.Helper()
	s := &Site{t: t, options: options, units: map[*cluster.ControlPlane]*unit{}}
	options.Predecessor = func(c *cluster.Cluster) *juju.Charm {
		s.Cluster = c
		return s.charm()
	}
	cluster.Deploy(t, options.Options)
	plugins, err := cniPlugins()
	s.check(err)
	s.Attach("cni-plugins", plugins)
	return s
}

func (s *Site) charm() *juju.Charm {
	ch := s.Muster().With(s.dispatch)
	if s.options.usesLeaderSettings() {
		meta := *ch.Meta
		meta.Peers = maps.Clone(meta.Peers)
		delete(meta.Peers, "peer")
		ch.Meta = &meta
	}
	return ch
}

// Refresh is juju refresh to Muster, with an empty kubernetes resource. It
// runs no hook. Each unit loses the stock webhook's code when it changes over.
func (s *Site) Refresh() {
	muster := s.Muster()
	s.App.Refresh(muster.With(func(hook *juju.Context) error {
		s.check(os.RemoveAll(s.unit(hook.Unit).venv()))
		s.Hook = hook
		defer func() { s.Hook = nil }()
		return muster.Dispatch(hook)
	}))
	s.Attach("kubernetes", nil)
}

// RefreshBack is juju refresh to the stock charm. It runs no hook.
func (s *Site) RefreshBack() { s.App.Refresh(s.charm()) }

// Subject is who an API server takes a token's bearer for.
type Subject struct {
	User, UID string
	Groups    []string
}

// Who presents each token to a unit, and leaves out those that it refuses. It
// also leaves out the group that every bearer has, and the empty one that the
// stock webhook gives for none.
func Who(cp *cluster.ControlPlane, tokens map[string]token.Value) map[string]Subject {
	subjects := map[string]Subject{}
	for name, tok := range tokens {
		if id, ok := cp.Review(tok); ok {
			subject := Subject{User: id.User, UID: id.UID}
			for _, group := range id.Groups {
				if !slices.Contains([]string{"", "system:authenticated"}, group) {
					subject.Groups = append(subject.Groups, group)
				}
			}
			subjects[name] = subject
		}
	}
	return subjects
}

func (s *Site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("stock charm: %v", err)
	}
}
