package hooks

import (
	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
)

const (
	peerEndpoint = "peer"
	// dyingFile holds the name of a unit that has seen itself depart.
	dyingFile = host.StateDir + "/dying"
)

var peerRelation = reactive.NewFact(func(u *reactive.Unit) (hooktool.RelationID, error) {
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

// peerBags are the databags of the peers that have joined, by unit.
var peerBags = reactive.NewFact(func(u *reactive.Unit) (map[string]hooktool.Bag, error) {
	id, err := peerRelation.Of(u)
	if err != nil {
		return nil, err
	}
	members, err := u.Juju.Members(id)
	if err != nil {
		return nil, err
	}
	bags := make(map[string]hooktool.Bag, len(members))
	for _, unit := range members {
		if bags[unit], err = unitBagIfAny(u, id, unit); err != nil {
			return nil, err
		}
	}
	return bags, nil
})

// sharedBag is the peers' application databag as earlier hooks committed it.
// It is read before this hook writes to it.
var sharedBag = reactive.NewFact(func(u *reactive.Unit) (hooktool.Bag, error) {
	id, err := peerRelation.Of(u)
	if err != nil {
		return nil, err
	}
	return u.Juju.AppBag(id, u.Env.Application())
})

// unitBagIfAny reads a unit's databag. It is empty when the unit has not
// entered the relation yet, or the controller has dropped either.
func unitBagIfAny(u *reactive.Unit, id hooktool.RelationID, unit string) (hooktool.Bag, error) {
	bag, err := u.Juju.UnitBag(id, unit)
	if vanished(err) {
		return hooktool.Bag{}, nil
	}
	return bag, err
}

// vanished reports whether a hook tool failed because the controller no longer
// has what this unit's agent still lists.
func vanished(err error) bool {
	return errors.Is(err, errors.NotFound) || errors.Is(err, errors.Forbidden)
}

func isLeader(u *reactive.Unit) error {
	leader, err := u.Juju.IsLeader()
	if err == nil && !leader {
		return reactive.Skip
	}
	return err
}

func isFollower(u *reactive.Unit) error {
	leader, err := u.Juju.IsLeader()
	if err == nil && leader {
		return reactive.Skip
	}
	return err
}

// notDying is unmet once this unit has seen itself depart. A dying leader is
// still the leader, and sees every healthy unit leave.
func notDying(u *reactive.Unit) error {
	marked, _ := u.Host.ReadFile(dyingFile) // No file is no mark.
	if u.Env.DepartingUnit == u.Env.Unit || string(marked) == u.Env.Unit {
		return reactive.Skip
	}
	return nil
}

// noteDying leaves a mark for the broken hooks that follow, which carry no sign.
var noteDying = reactive.Handler{
	Name: "note-dying",
	Run: func(u *reactive.Unit) error {
		if u.Env.DepartingUnit != u.Env.Unit {
			return nil
		}
		_, err := u.Host.WriteFile(dyingFile, []byte(u.Env.Unit), 0o600)
		return err
	},
}
