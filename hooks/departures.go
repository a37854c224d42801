package hooks

import (
	"slices"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

// findDepartures revokes the tokens of units that have left. That takes
// evidence: relation-list shows only the joins that this unit has handled.
func findDepartures(u *reactive.Unit, l *leading) error {
	if unit := u.Env.DepartingUnit; unit != "" {
		key := identity.Key{Kind: identity.Kind(u.Env.Relation.Endpoint), Name: unit}
		if h := l.Holder(key); h != nil && h.Relation == u.Env.Relation.N {
			l.Depart(key, "the unit departed")
		}
	}
	missing, err := missingUnits(u, l)
	if err != nil {
		return err
	}
	if len(missing) == 0 && !l.catchingUp && !l.askedGoal {
		return nil
	}
	g := goalOf(u)
	if g.presenceOf(ownKey(u)) == gone {
		return reactive.Skip // It is this unit that is leaving.
	}
	l.DepartAll("the unit has left", func(h *identity.Holder) bool {
		switch missing[h.Key] {
		case relationEnded:
			// Only goal-state tells the end of a relation from this unit's own.
			return g.presenceOf(ownKey(u)) == present
		case relationGone:
			return true
		case notMember:
			return g.presenceOf(h.Key) != present
		}
		return g.presenceOfHolder(h) == gone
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
func missingUnits(u *reactive.Unit, l *leading) (map[identity.Key]absence, error) {
	// Juju runs created hooks before all others, so these two know every relation.
	idle := isIdle(u)
	knowsRelations := idle || u.Env.Queued && u.Env.Hook == "leader-elected"

	missing := map[identity.Key]absence{}
	relations := map[hooktool.RelationID]relationView{}
	for _, h := range l.Holders {
		if h.Kind == identity.Person || h.Key == ownKey(u) {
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
	if r.ended, err = hasEnded(u, id); err != nil || r.ended || !withMembers {
		return r, err
	}
	members, err := u.Juju.Members(id)
	r.members = setOf(members)
	return r, err
}
