package cluster

import (
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/nodes"
	"github.com/muster-charm/muster/lib/reactive"
)

// In these keys of its peer databag, a unit tells the leader where its machine is.
const (
	zoneKey  = "muster-zone"
	cloudKey = "muster-cloud"
)

func announcePlace(u *reactive.Unit, peers hooktool.RelationID) error {
	_, err := u.Juju.UpdateUnitBag(peers, hooktool.Bag{zoneKey: u.Env.Zone, cloudKey: model.Cloud(u.Host)})
	return err
}

func places(u *reactive.Unit) (map[string]nodes.Place, error) {
	peers, err := ledger.Peers(u)
	all := map[string]nodes.Place{u.Env.Unit: {Zone: u.Env.Zone, Cloud: model.Cloud(u.Host)}}
	for unit, bag := range peers {
		all[unit] = nodes.Place{Zone: bag[zoneKey], Cloud: bag[cloudKey]}
	}
	return all, err
}
