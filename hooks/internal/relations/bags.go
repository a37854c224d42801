package relations

import (
	"cmp"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/etcd"
	"github.com/muster-charm/muster/lib/relation/kubedns"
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
	for _, endpoint := range []string{tlscerts.Endpoint, loadbalancer.Internal.Endpoint, loadbalancer.External.Endpoint, etcd.Endpoint, kubedns.Endpoint} {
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

// answers returns what parse makes of each usable databag on the relations, in
// a fixed order. If there is none, the error names a unit whose data is bad, or
// else is errors.NotYetAvailable.
func answers[T any](u *reactive.Unit, ids []hooktool.RelationID, parse func(hooktool.Bag) (T, error)) (all []T, fault error) {
	for _, id := range ids {
		units, err := u.Juju.Members(id)
		if model.UnlessGone(err) != nil {
			return nil, err
		}
		for _, unit := range units {
			bag, err := model.BagOf(u, id, unit)
			if err != nil {
				return nil, err
			}
			if answer, err := parse(bag); err == nil {
				all = append(all, answer)
			} else if !errors.Is(err, errors.NotYetAvailable) {
				fault = cmp.Or(fault, reactive.Blocked("bad data from %s on %s: %v", unit, id.Endpoint, err))
			}
		}
	}
	if len(all) == 0 {
		return nil, cmp.Or(fault, error(errors.NotYetAvailable))
	}
	return all, nil
}

// subordinateAnswer is answers for the one unit of a subordinate that is on this machine.
func subordinateAnswer[T any](u *reactive.Unit, ids []hooktool.RelationID, parse func(hooktool.Bag) (T, error)) (answer T, err error) {
	all, err := answers(u, ids, parse)
	if err != nil {
		return answer, err
	}
	return all[0], nil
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
