// Package ha has hacluster keep a virtual address, or a DNS name, on a unit
// whose API server answers.
package ha

import (
	"cmp"
	"maps"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/hacluster"
)

// Feature is the handlers of the ha relation, and what they need of others.
type Feature struct {
	API reactive.Input[*kube.Client]
	// Inherited says that an earlier charm may have left this node in standby.
	Inherited reactive.Input[bool]
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{phase.Offer: {
		{Name: "request-virtual-addresses", When: model.Staying, Run: reactive.With2(wanted, clustered, requestAddresses)},
		// A unit that is leaving has no API, so it too gives the address up.
		{Name: "steer-virtual-addresses", When: isClustered, Run: f.steerAddresses},
		{Name: "end-inherited-standby", When: reactive.All(isClustered, reactive.Has(f.API)), Run: reactive.With(f.Inherited, endStandby)},
	}}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }

// wanted is what the options ask of hacluster.
func wanted(u *reactive.Unit) (hacluster.Request, error) {
	raw, err := model.RawOptions(u)
	if err != nil {
		return hacluster.Request{}, err
	}
	request, err := hacluster.Parse(u.Env.Application(), raw.HAClusterVIP, raw.HAClusterDNS)
	if err != nil {
		return request, reactive.Blocked("%v", err)
	}
	return request, nil
}

// clustered is true once the hacluster on this machine runs Pacemaker.
var clustered = reactive.Fact(func(u *reactive.Unit) (bool, error) {
	formed := false
	err := model.EachRelation(u, hacluster.Endpoint, func(id hooktool.RelationID) error {
		units, err := u.Juju.Members(id)
		if err != nil {
			return err
		}
		bags, err := model.BagsOf(u, id, units)
		formed = formed || slices.ContainsFunc(slices.Collect(maps.Values(bags)), hacluster.Clustered)
		return err
	})
	return formed, err
})

func isClustered(u *reactive.Unit) error {
	formed, err := clustered(u)
	return cmp.Or(err, model.SkipUnless(formed))
}

// Held reports whether Pacemaker holds the addresses or names in the options.
func Held(u *reactive.Unit) (bool, error) {
	if _, err := wanted(u); err != nil {
		return false, reactive.FatalOnly(err)
	}
	return clustered(u)
}

func requestAddresses(u *reactive.Unit, request hacluster.Request, formed bool) error {
	ids, err := model.Relations(u, hacluster.Endpoint)
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		if !request.IsZero() {
			u.Warn("nothing holds ha-cluster-vip or ha-cluster-dns: juju integrate %s:ha hacluster:ha", u.Env.Application())
		}
		return nil
	}
	for _, id := range ids {
		if err := publish(u, id, request); err != nil {
			return err
		}
	}
	switch {
	case request.IsZero():
		u.Warn("hacluster has nothing to hold: set ha-cluster-vip or ha-cluster-dns")
	case !formed:
		return reactive.Waiting("waiting for hacluster, which needs as many units as its option cluster_count")
	}
	return nil
}

func publish(u *reactive.Unit, id hooktool.RelationID, request hacluster.Request) error {
	own, err := u.Juju.UnitBag(id, u.Env.Unit)
	if err != nil {
		return err
	}
	bag, err := request.Bag(own)
	if errors.Is(err, errors.NotYetAvailable) {
		return reactive.Waiting("waiting for an IP address on the %s binding", hacluster.Endpoint)
	} else if err != nil {
		return err
	}
	_, err = u.Juju.UpdateUnitBag(id, bag)
	return err
}
