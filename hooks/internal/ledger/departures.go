package ledger

import (
	"slices"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
)

// findDepartures revokes the tokens of units that have left. That takes
// evidence: relation-list shows only the joins that this unit has handled.
func findDepartures(u *reactive.Unit, d *Draft) error {
	if unit := u.Env.DepartingUnit; unit != "" {
		key := identity.Key{Kind: identity.Kind(u.Env.Relation.Endpoint), Name: unit}
		if h := d.Holder(key); h != nil && h.Relation == u.Env.Relation.N {
			d.Depart(key, "the unit departed")
		}
	}
	missing, err := missingUnits(u, d)
	if err != nil {
		return err
	}
	if len(missing) == 0 && !d.CatchingUp && !d.askedGoal {
		return nil
	}
	g := model.GoalOf(u)
	if g.PresenceOf(OwnKey(u)) == model.Absent {
		return reactive.Skip // It is this unit that is leaving.
	}
	d.DepartAll("the unit has left", func(h *identity.Holder) bool {
		switch missing[h.Key] {
		case relationEnded:
			// Only goal-state tells the end of a relation from this unit's own.
			return g.PresenceOf(OwnKey(u)) == model.Present
		case relationGone:
			return true
		case notMember:
			return g.PresenceOf(h.Key) != model.Present
		}
		return g.PresenceOfHolder(h) == model.Absent
	})
	return nil
}

// absence is a way in which Juju no longer shows a unit to this one.
type absence int

const (
	relationEnded absence = iota + 1
	relationGone
	notMember
)

// missingUnits returns the holders that this hook has reason to miss.
func missingUnits(u *reactive.Unit, d *Draft) (map[identity.Key]absence, error) {
	// Juju runs created hooks before all others, so these two know every relation.
	idle := model.IsIdle(u)
	knowsRelations := idle || u.Env.Queued && u.Env.Hook == "leader-elected"

	missing := map[identity.Key]absence{}
	relations := map[hooktool.RelationID]relationView{}
	for _, h := range d.Holders {
		if !h.Kind.Departs() || h.Key == OwnKey(u) {
			continue
		}
		id := hooktool.RelationID{Endpoint: string(h.Kind), N: h.Relation}
		r, looked := relations[id]
		if !looked {
			var err error
			if r, err = viewRelation(u, id, idle); err != nil {
				return nil, err
			}
			relations[id] = r
		}
		switch {
		case r.ended:
			missing[h.Key] = relationEnded
		case !r.listed && knowsRelations:
			missing[h.Key] = relationGone
		case idle && !r.members[h.Name]:
			missing[h.Key] = notMember
		}
	}
	return missing, nil
}

// relationView is what this unit's agent shows of a relation.
type relationView struct {
	listed, ended bool
	members       map[string]bool
}

func viewRelation(u *reactive.Unit, id hooktool.RelationID, withMembers bool) (r relationView, err error) {
	ids, err := u.Juju.RelationIDs(id.Endpoint)
	if r.listed = slices.Contains(ids, id); err != nil || !r.listed && id != u.Env.Relation {
		return r, err
	}
	if r.ended, err = model.HasEnded(u, id); err != nil || r.ended || !withMembers {
		return r, err
	}
	members, err := u.Juju.Members(id)
	r.members = sets.Of(members)
	return r, err
}

// noteDying leaves a mark for the broken hooks that follow, which carry no sign.
func noteDying(u *reactive.Unit) error {
	if u.Env.DepartingUnit != u.Env.Unit {
		return nil
	}
	return model.DyingMark.Save(u.Host, u.Env.Unit)
}
