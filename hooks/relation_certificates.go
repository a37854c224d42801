package hooks

import (
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
)

// authority is the relation to the CA. With several, the oldest counts.
var authority = reactive.NewFact(func(u *reactive.Unit) (hooktool.RelationID, error) {
	ids, err := liveRelations(u, tlscerts.Endpoint)
	if err != nil {
		return hooktool.RelationID{}, err
	}
	if len(ids) == 0 {
		return hooktool.RelationID{}, missingRelation(u, tlscerts.Endpoint, "easyrsa:client")
	}
	if len(ids) > 1 {
		u.Warn("only the oldest of %d %s relations is used", len(ids), tlscerts.Endpoint)
	}
	return ids[0], nil
})

// certificates gives what the CA has issued to this unit. A server certificate
// that lacks a newly requested name is still given, so that the unit serves on.
var certificates = reactive.NewFact(func(u *reactive.Unit) (tlscerts.Set, error) {
	id, err := authority.Of(u)
	if err != nil {
		return tlscerts.Set{}, err
	}
	own, err := u.Juju.UnitBag(id, u.Env.Unit)
	if err != nil {
		return tlscerts.Set{}, err
	}
	units, err := u.Juju.Members(id)
	if unlessGone(err) != nil {
		return tlscerts.Set{}, err
	}
	bags := make([]hooktool.Bag, len(units))
	for i, unit := range units {
		if bags[i], err = unitBagIfAny(u, id, unit); err != nil {
			return tlscerts.Set{}, err
		}
	}
	set, err := tlscerts.Parse(bags, u.Env.Unit, tlscerts.RequestedNames(own))
	if err != nil && !errors.Is(err, errors.NotYetAvailable) {
		return tlscerts.Set{}, reactive.Blocked("bad data on %s: %v", tlscerts.Endpoint, err)
	}
	return set, waitingFor(err, "certificates")
})

var requestCertificates = reactive.Handler{
	Name: "request-certificates",
	When: []reactive.Condition{notDying, authority.Known, clusterOptions.Known},
	Run: func(u *reactive.Unit) error {
		id, err := authority.Of(u)
		if err != nil {
			return err
		}
		own, err := u.Juju.UnitBag(id, u.Env.Unit)
		if err != nil {
			return err
		}
		request, err := certificateRequest(u, own)
		if err != nil {
			return err
		}
		bag, err := request.Bag(own, u.Rand)
		if err != nil {
			return err
		}
		_, err = u.Juju.UpdateUnitBag(id, bag)
		return err
	},
}

var checkCertificates = reactive.Handler{
	Name: "check-certificates",
	When: []reactive.Condition{notDying},
	Run: func(u *reactive.Unit) error {
		set, err := certificates.Of(u)
		if err == nil && len(set.Missing) > 0 {
			return reactive.Waiting("waiting for a server certificate that covers %s", strings.Join(set.Missing, ", "))
		}
		return err
	},
}

// certificateRequest lists every name by which a client may reach this unit's API server.
func certificateRequest(u *reactive.Unit, own hooktool.Bag) (tlscerts.Request, error) {
	cluster, err := clusterOptions.Of(u)
	if err != nil {
		return tlscerts.Request{}, err
	}
	unit, err := unitAddresses.Of(u)
	if err != nil {
		return tlscerts.Request{}, err
	}
	dns, err := clusterDNS.Of(u)
	if err != nil {
		return tlscerts.Request{}, err
	}
	fronts, err := balancers.Of(u)
	if err != nil {
		return tlscerts.Request{}, err
	}
	devices, err := networkDevices(u.Host)
	if err != nil {
		return tlscerts.Request{}, err
	}
	fullName, err := machineFullName.Of(u)
	names := slices.Concat(
		[]string{host.Loopback, u.Host.Hostname, fullName, fronts.Internal, fronts.External},
		tlscerts.ServiceNames(dns.Domain, cluster.ServiceCIDRs),
		unit.All, globalAddresses(devices), cluster.LoadBalancerIPs, cluster.HAAddresses, cluster.ExtraSANs,
	)
	if err != nil {
		// A resolver that is down must not cost the certificate a name.
		names = append(names, tlscerts.RequestedNames(own)...)
	}
	return tlscerts.Request{Unit: u.Env.Unit, Address: unit.Public, Names: names}, nil
}
