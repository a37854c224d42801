package hooks

import (
	"slices"

	"muster/lib/hooktool"
	"muster/lib/identity"
	"muster/lib/reactive"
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
		case relationBroken:
			// Only goal-state tells the end of a relation from this unit's own.
			return g.presenceOf(ownKey(u)) == present
		case relationGone:
			return true
		case notMember:
			return g.presenceOf(h.Key) != present
		}
		return g.presenceOf(h.Key) == gone
	})
	return nil
}

// absence is a way in which Juju no longer shows a unit to this one.
type absence int

const (
	relationBroken absence = iota + 1
	relationGone
	notMember
)

// missingUnits returns the holders that this hook has reason to miss.
func missingUnits(u *reactive.Unit, l *leading) (map[identity.Key]absence, error) {
	// Juju runs created hooks before all others, and update-status only when no
	// other is due. Neither holds under juju exec, which jumps the queue.
	idle := u.Env.Queued && u.Env.Hook == "update-status"
	knowsRelations := idle || u.Env.Queued && u.Env.Hook == "leader-elected"

	missing := map[identity.Key]absence{}
	members := map[hooktool.RelationID]map[string]bool{}
	for _, h := range l.Holders {
		id := hooktool.RelationID{Endpoint: string(h.Kind), N: h.Relation}
		if id == u.Env.Relation && inRelationHook(u, "broken") {
			missing[h.Key] = relationBroken
		}
		if !knowsRelations || h.Kind == identity.Person || h.Key == ownKey(u) {
			continue
		}
		if _, looked := members[id]; !looked {
			var err error
			if members[id], err = membersIfRelated(u, id); err != nil {
				return nil, err
			}
		}
		switch {
		case members[id] == nil:
			missing[h.Key] = relationGone
		case idle && !members[id][h.Name]:
			missing[h.Key] = notMember
		}
	}
	return missing, nil
}

// membersIfRelated returns nil for a relation that does not exist.
func membersIfRelated(u *reactive.Unit, id hooktool.RelationID) (map[string]bool, error) {
	ids, err := u.Juju.RelationIDs(id.Endpoint)
	if err != nil || !slices.Contains(ids, id) {
		return nil, err
	}
	members, err := u.Juju.Members(id)
	return setOf(members), err
}
