package hooks

import (
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
)

// hostnameKey, in a unit's peer databag, ties the unit to its API server's lease.
const hostnameKey = "muster-hostname"

// hostnames gives the host name of each control-plane unit that has told it.
var hostnames = reactive.NewFact(func(u *reactive.Unit) (map[string]string, error) {
	bags, err := peerBags.Of(u)
	if err != nil {
		return nil, err
	}
	names := map[string]string{u.Env.Unit: u.Host.Hostname}
	for unit, bag := range bags {
		if name := bag[hostnameKey]; name != "" {
			names[unit] = name
		}
	}
	return names, nil
})

// apiServerLeases gives the identity lease of each unit whose API server has one.
var apiServerLeases = reactive.NewFact(func(u *reactive.Unit) (map[string]kube.Lease, error) {
	names, err := hostnames.Of(u)
	if err != nil {
		return nil, err
	}
	client, err := api.Of(u)
	if err != nil {
		return nil, err
	}
	leases, err := client.Leases(u.Context())
	if err != nil {
		return nil, waitIfUnavailable(err)
	}
	byUnit := map[string]kube.Lease{}
	for unit, name := range names {
		if i := slices.IndexFunc(leases, func(l kube.Lease) bool { return strings.EqualFold(l.Hostname, name) }); i >= 0 {
			byUnit[unit] = leases[i]
		}
	}
	return byUnit, nil
})

// shareHostname tells the peers this unit's host name, and warns when one of
// them has the same: their API servers then take turns to overwrite one lease.
var shareHostname = reactive.Handler{
	Name: "share-hostname",
	When: []reactive.Condition{notDying},
	Run: func(u *reactive.Unit) error {
		peers, err := peerRelation.Of(u)
		if err != nil {
			return err
		}
		if _, err := u.Juju.UpdateUnitBag(peers, hooktool.Bag{hostnameKey: u.Host.Hostname}); err != nil {
			return err
		}
		names, err := hostnames.Of(u)
		if err != nil {
			return err
		}
		sharing := slices.DeleteFunc(sortedKeys(names), func(unit string) bool { return names[unit] != u.Host.Hostname })
		if len(sharing) > 1 {
			u.Warn("%s share host name %s, and so one API server lease: give each machine its own", strings.Join(sharing, " and "), u.Host.Hostname)
		}
		return nil
	},
}
