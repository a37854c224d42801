package hooks

import (
	"cmp"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
)

// liveRelations returns the relations on an endpoint that have not ended.
func liveRelations(u *reactive.Unit, endpoint string) ([]hooktool.RelationID, error) {
	ids, err := u.Juju.RelationIDs(endpoint)
	var live []hooktool.RelationID
	for _, id := range ids {
		if ended, err := hasEnded(u, id); err != nil {
			return nil, err
		} else if !ended {
			live = append(live, id)
		}
	}
	return live, err
}

// hasEnded reports whether a relation that Juju still lists is over. Before 3.4
// it lists the one that this hook breaks. One that was removed by force gets no
// hook, and is listed until the agent restarts: the only sign is that this
// unit cannot read its own databag there.
func hasEnded(u *reactive.Unit, id hooktool.RelationID) (bool, error) {
	if id == u.Env.Relation && inRelationHook(u, "broken") {
		return true, nil
	}
	_, err := u.Juju.UnitBag(id, u.Env.Unit)
	return vanished(err), unlessGone(err)
}

// hasRelation is met while endpoint is related, even to no unit.
func hasRelation(endpoint string) reactive.Condition {
	return func(u *reactive.Unit) error {
		ids, err := liveRelations(u, endpoint)
		if err == nil && len(ids) == 0 {
			return reactive.Skip
		}
		return err
	}
}

// missingRelation blocks the unit, and gives the command that relates endpoint to a usual peer.
func missingRelation(u *reactive.Unit, endpoint, peer string) error {
	return reactive.Blocked("missing %s relation: juju integrate %s:%s %s", endpoint, u.Env.Application(), endpoint, peer)
}

// unlessGone drops the error of a read from a remote side that Juju has
// already removed, which is as good as an empty databag.
func unlessGone(err error) error {
	if vanished(err) {
		return nil
	}
	return err
}

// firstAnswer returns what parse makes of the first usable databag on the
// relations, in a fixed order, and reads no further. Failing that, the error
// names a unit whose data is bad, or else is errors.NotYetAvailable.
func firstAnswer[T any](u *reactive.Unit, ids []hooktool.RelationID, parse func(hooktool.Bag) (T, error)) (T, error) {
	var (
		none  T
		fault error
	)
	for _, id := range ids {
		units, err := u.Juju.Members(id)
		if unlessGone(err) != nil {
			return none, err
		}
		for _, unit := range units {
			bag, err := unitBagIfAny(u, id, unit)
			if err != nil {
				return none, err
			}
			answer, err := parse(bag)
			if err == nil {
				return answer, nil
			}
			if !errors.Is(err, errors.NotYetAvailable) {
				fault = cmp.Or(fault, reactive.Blocked("bad data from %s on %s: %v", unit, id.Endpoint, err))
			}
		}
	}
	return none, cmp.Or(fault, error(errors.NotYetAvailable))
}

// waitingFor turns errors.NotYetAvailable into a waiting status.
func waitingFor(err error, what string) error {
	if errors.Is(err, errors.NotYetAvailable) {
		return reactive.Waiting("waiting for %s", what)
	}
	return err
}

// offer merges bag into this unit's databag on every relation of endpoint.
func offer(u *reactive.Unit, endpoint string, bag hooktool.Bag) error {
	ids, err := liveRelations(u, endpoint)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if _, err := u.Juju.UpdateUnitBag(id, bag); err != nil {
			return err
		}
	}
	return nil
}
