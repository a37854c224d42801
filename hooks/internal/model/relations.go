package model

import (
	"cmp"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
)

// Relations returns the relations on an endpoint that have not ended, oldest first.
func Relations(u *reactive.Unit, endpoint string) ([]hooktool.RelationID, error) {
	ids, err := u.Juju.RelationIDs(endpoint)
	var live []hooktool.RelationID
	for _, id := range ids {
		if ended, err := HasEnded(u, id); err != nil {
			return nil, err
		} else if !ended {
			live = append(live, id)
		}
	}
	return live, err
}

// EachRelation calls visit for each of Relations. It passes over one that the
// controller drops meanwhile.
func EachRelation(u *reactive.Unit, endpoint string, visit func(hooktool.RelationID) error) error {
	ids, err := Relations(u, endpoint)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := UnlessGone(visit(id)); err != nil {
			return err
		}
	}
	return nil
}

// HasEnded reports whether a relation that Juju still lists is over. Juju 3
// may list the one that this hook breaks. One that was removed by force gets no
// hook, and is listed until the agent restarts: the only sign is that this
// unit cannot read its own databag there.
func HasEnded(u *reactive.Unit, id hooktool.RelationID) (bool, error) {
	if id == u.Env.Relation && InRelationHook(u, "broken") {
		return true, nil
	}
	_, err := u.Juju.UnitBag(id, u.Env.Unit)
	return Gone(err), UnlessGone(err)
}

// IsRelated reports whether an endpoint is related, even to no unit.
func IsRelated(u *reactive.Unit, endpoint string) (bool, error) {
	ids, err := Relations(u, endpoint)
	return len(ids) > 0, err
}

// HasRelation is IsRelated as a condition.
func HasRelation(endpoint string) reactive.Condition {
	return func(u *reactive.Unit) error {
		related, err := IsRelated(u, endpoint)
		return cmp.Or(err, SkipUnless(related))
	}
}

// BagOf reads a unit's databag. It is empty when the unit has not entered the
// relation yet, or the controller has dropped either.
func BagOf(u *reactive.Unit, id hooktool.RelationID, unit string) (hooktool.Bag, error) {
	bag, err := u.Juju.UnitBag(id, unit)
	if Gone(err) {
		return hooktool.Bag{}, nil
	}
	return bag, err
}

// BagsOf is BagOf for several units.
func BagsOf(u *reactive.Unit, id hooktool.RelationID, units []string) (bags Bags, err error) {
	bags = make(Bags, len(units))
	for _, unit := range units {
		if bags[unit], err = BagOf(u, id, unit); err != nil {
			return nil, err
		}
	}
	return bags, nil
}

// Gone reports whether a hook tool failed because the controller no longer has
// what this unit's agent still lists.
func Gone(err error) bool {
	return errors.Is(err, errors.NotFound) || errors.Is(err, errors.Forbidden)
}

// UnlessGone drops such an error, which is as good as an empty databag.
func UnlessGone(err error) error {
	if Gone(err) {
		return nil
	}
	return err
}
