package relations

import (
	"cmp"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/etcd"
	"github.com/muster-charm/muster/lib/relation/loadbalancer"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
)

// missingRelation blocks the unit, and gives the command that relates endpoint to a usual peer.
func missingRelation(u *reactive.Unit, endpoint, peer string) error {
	return reactive.Blocked("missing %s relation: juju integrate %s:%s %s", endpoint, u.Env.Application(), endpoint, peer)
}

// oldestRelation returns the relation that counts on an endpoint which the
// unit cannot do without.
func oldestRelation(u *reactive.Unit, endpoint, peer string) (hooktool.RelationID, error) {
	ids, err := model.Relations(u, endpoint)
	if err != nil || len(ids) == 0 {
		return hooktool.RelationID{}, cmp.Or(err, missingRelation(u, endpoint, peer))
	}
	return ids[0], nil
}

func noteSpareRelations(u *reactive.Unit) error {
	for _, endpoint := range []string{tlscerts.Endpoint, loadbalancer.Internal.Endpoint, loadbalancer.External.Endpoint, etcd.Endpoint} {
		ids, err := model.Relations(u, endpoint)
		if err != nil {
			return err
		}
		if len(ids) > 1 {
			u.Warn("only the oldest of %d %s relations is used", len(ids), endpoint)
		}
	}
	return nil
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
		if model.UnlessGone(err) != nil {
			return none, err
		}
		for _, unit := range units {
			bag, err := model.BagOf(u, id, unit)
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
	return model.EachRelation(u, endpoint, func(id hooktool.RelationID) error {
		_, err := u.Juju.UpdateUnitBag(id, bag)
		return err
	})
}
