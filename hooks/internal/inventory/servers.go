package inventory

import (
	"slices"
	"strings"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
)

// hostnameKey, in a unit's peer databag, ties the unit to its API server's lease.
const hostnameKey = "muster-hostname"

// hostnames gives the host name of each control-plane unit that has told it.
func hostnames(u *reactive.Unit) (map[string]string, error) {
	bags, err := model.JoinedPeers(u)
	names := map[string]string{u.Env.Unit: u.Host.Hostname}
	for unit, bag := range bags {
		if name := bag[hostnameKey]; name != "" {
			names[unit] = name
		}
	}
	return names, err
}

// shareHostname tells the peers this unit's host name, and warns when one of
// them has the same: their API servers then take turns to overwrite one lease.
func shareHostname(u *reactive.Unit, peers hooktool.RelationID, names map[string]string) error {
	sharing := slices.DeleteFunc(sets.Sorted(names), func(unit string) bool { return names[unit] != u.Host.Hostname })
	if len(sharing) > 1 {
		u.Warn("%s share host name %s, and so one API server lease: give each machine its own", strings.Join(sharing, " and "), u.Host.Hostname)
	}
	_, err := u.Juju.UpdateUnitBag(peers, hooktool.Bag{hostnameKey: u.Host.Hostname})
	return err
}

// leases gives the identity lease of each unit whose API server has one.
func (f Feature) leases(u *reactive.Unit) (map[string]kube.Lease, error) {
	names, err := hostnames(u)
	if err != nil {
		return nil, err
	}
	client, err := f.API(u)
	if err != nil {
		return nil, err
	}
	all, err := client.Leases(u.Context())
	byUnit := map[string]kube.Lease{}
	for unit, name := range names {
		if i := slices.IndexFunc(all, func(l kube.Lease) bool { return strings.EqualFold(l.Hostname, name) }); i >= 0 {
			byUnit[unit] = all[i]
		}
	}
	return byUnit, err
}

// describeServers shows what each unit serves, and its API server's identity
// lease: a name that survives restarts, and the process that created it.
func (f Feature) describeServers(u *reactive.Unit, o ledger.Opened) (string, error) {
	reports, err := ledger.Reports(u)
	if err != nil {
		return "", err
	}
	lagging, err := ledger.Lagging(u)
	if err != nil {
		return "", err
	}
	leases, err := f.leases(u) // The listing is needed most when the API server is down.
	if reactive.Fatal(err) {
		return "", err
	}
	sharers := map[string][]string{}
	for _, unit := range sets.Sorted(leases) {
		sharers[leases[unit].Name] = append(sharers[leases[unit].Name], unit)
	}

	var servers []server
	for _, unit := range o.Ledger.ControlPlane() {
		generation := max(reports[unit].Served, reports[unit].Ahead)
		if unit == u.Env.Unit {
			generation = o.Before.Generation
		}
		standing := "current"
		if slices.Contains(lagging, unit) {
			standing = "lagging"
		} else if generation < o.Ledger.Generation {
			standing = "catching up"
		}
		lease := leases[unit]
		if lease.Name != "" && len(sharers[lease.Name]) > 1 {
			standing += "; one host name, so one lease, for " + strings.Join(sharers[lease.Name], " and ")
		}
		servers = append(servers, server{unit, generation, standing, lease})
	}
	return serverLayout.Render(servers, listing.Table)
}

// server is one control-plane unit in a listing.
type server struct {
	unit       string
	generation uint64
	standing   string
	lease      kube.Lease
}

var serverLayout = listing.Layout[server]{Columns: []listing.Column[server]{
	listing.Text("unit", func(s server) string { return s.unit }),
	listing.Number("generation", func(s server) uint64 { return s.generation }),
	listing.Text("lease", func(s server) string { return s.lease.Name }).Always(),
	listing.Text("state", func(s server) string { return s.standing }),
	listing.Text("lease-holder", func(s server) string { return s.lease.Holder }),
}}
