package juju_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-charm/muster/tests/juju"
)

// observer is a charm that learns its relations from hooks alone.
type observer struct {
	t *rapid.T
	// seen holds, by unit and relation, each remote unit's last value of "k".
	seen map[*juju.Unit]map[string]map[string]string
}

func (o *observer) dispatch(c *juju.Context) error {
	env := c.Environ()
	_, kind, _ := strings.Cut(c.Record.Hook, "-relation-")
	if o.seen[c.Unit] == nil {
		o.seen[c.Unit] = map[string]map[string]string{}
	}
	id, remote := env["JUJU_RELATION_ID"], env["JUJU_REMOTE_UNIT"]
	// A killed hook ends in this call, before anything is noted.
	value := call(c, "relation-get k "+remote)
	members, created := o.seen[c.Unit][id]
	_, joined := members[remote]
	if kind != "" {
		require.Equal(o.t, kind != "created", created, c.Record)
		require.Equal(o.t, kind == "changed" || kind == "departed", joined, c.Record)
	}
	switch kind {
	case "created":
		o.seen[c.Unit][id] = map[string]string{}
	case "joined", "changed":
		members[remote] = value
	case "departed":
		delete(members, remote)
	case "broken":
		require.Empty(o.t, members)
		delete(o.seen[c.Unit], id)
	}
	return nil
}

func TestHooksTellEachUnitTheTruthWhateverHappens(t *testing.T) {
	server := juju.MustParseCharm("name: server\nprovides: {out: {interface: i}}")
	rapid.Check(t, func(t *rapid.T) {
		o := &observer{t, map[*juju.Unit]map[string]map[string]string{}}
		m := juju.NewModel(t, juju.Options{Seed: rapid.Uint64().Draw(t, "seed")})
		s, c := m.Deploy("s", server.With(o.dispatch), 2), m.Deploy("c", client.With(o.dispatch), 2)
		r := m.RelateAcrossModels("s:out", "c:in")
		anyUnit := func(do func(*juju.Unit)) func(*rapid.T) {
			return func(t *rapid.T) {
				if units := append(s.Units(), c.Units()...); len(units) > 0 {
					do(units[rapid.IntRange(0, len(units)-1).Draw(t, "unit")])
				}
			}
		}
		backup := m.Snapshot()
		t.Repeat(map[string]func(*rapid.T){
			"step":    anyUnit(func(u *juju.Unit) { u.Step() }),
			"settle":  func(*rapid.T) { m.Settle() },
			"add":     anyUnit(func(u *juju.Unit) { u.Application.AddUnit() }),
			"remove":  anyUnit((*juju.Unit).Remove),
			"force":   anyUnit((*juju.Unit).ForceRemove),
			"pause":   anyUnit((*juju.Unit).Pause),
			"resume":  anyUnit((*juju.Unit).Resume),
			"elect":   anyUnit((*juju.Unit).Elect),
			"kill":    anyUnit(func(u *juju.Unit) { u.KillAtCall(1) }),
			"write":   anyUnit(func(u *juju.Unit) { r.SetUnitBag(u, juju.Bag{"k": fmt.Sprint("v", len(m.History))}) }),
			"suspend": func(*rapid.T) { r.Suspend() },
			"revive":  func(*rapid.T) { r.Resume() },
			"back up": func(*rapid.T) { backup = m.Snapshot() },
			"restore": func(*rapid.T) { m.Restore(backup) },
			"relate or unrelate": func(*rapid.T) {
				if r.Gone() {
					r = m.RelateAcrossModels("s:out", "c:in")
				} else {
					r.Remove()
				}
			},
		})

		for _, u := range append(s.Units(), c.Units()...) {
			u.Resume()
		}
		r.Resume()
		m.Settle()
		for app, other := range map[*juju.Application]*juju.Application{s: c, c: s} {
			for _, u := range app.Units() {
				require.False(t, u.Dying())
				want, got := map[string]string{}, map[string]string{}
				for _, remote := range other.Units() {
					if value := r.UnitBag(remote)["k"]; !r.Gone() {
						want[r.NameOf(remote)] = value
					}
				}
				for _, members := range o.seen[u] {
					maps.Copy(got, members)
				}
				for name, value := range got {
					got[name] = strings.TrimPrefix(value, "null")
				}
				require.Equal(t, want, got, u.Name)
			}
		}
	})
}
