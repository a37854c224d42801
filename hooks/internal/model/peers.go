package model

import (
	"slices"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
)

const peerEndpoint = "peer"

// Bags are databags by unit name.
type Bags = map[string]hooktool.Bag

// PeerRelation is the relation between the control-plane units.
var PeerRelation = reactive.Fact(func(u *reactive.Unit) (hooktool.RelationID, error) {
	ids, err := u.Juju.RelationIDs(peerEndpoint)
	if err != nil {
		return hooktool.RelationID{}, err
	}
	if len(ids) == 0 {
		return hooktool.RelationID{}, reactive.Waiting("waiting for the peer relation")
	}
	// After a refresh away and back, Juju can list a dead relation before the live one.
	return ids[len(ids)-1], nil
})

// JoinedPeers are the databags of the peers that this unit has seen join.
var JoinedPeers = reactive.Fact(func(u *reactive.Unit) (Bags, error) {
	id, err := PeerRelation(u)
	if err != nil {
		return nil, err
	}
	members, err := u.Juju.Members(id)
	if err != nil {
		return nil, err
	}
	return BagsOf(u, id, members)
})

// AllUnits are the peer databags of every unit that Juju knows of, this one's
// too. A new unit can lead before it has seen the others join.
var AllUnits = reactive.Fact(func(u *reactive.Unit) (Bags, error) {
	id, err := PeerRelation(u)
	if err != nil {
		return nil, err
	}
	members, err := u.Juju.Members(id)
	if err != nil {
		return nil, err
	}
	return BagsOf(u, id, slices.Concat(members, sets.Sorted(GoalOf(u).Units), []string{u.Env.Unit}))
})

// SharedBag is the peers' application databag as earlier hooks committed it,
// whatever this hook writes there.
var SharedBag = reactive.Fact(func(u *reactive.Unit) (hooktool.Bag, error) {
	id, err := PeerRelation(u)
	if err != nil {
		return nil, err
	}
	return u.Juju.CommittedAppBag(id)
})

// OwnPeerBag is this unit's peer databag, with what the hook has written so far.
func OwnPeerBag(u *reactive.Unit) (hooktool.Bag, error) {
	id, err := PeerRelation(u)
	if err != nil {
		return nil, err
	}
	return u.Juju.UnitBag(id, u.Env.Unit)
}
