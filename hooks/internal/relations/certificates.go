package relations

import (
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
)

// authority is the relation to the CA.
func authority(u *reactive.Unit) (hooktool.RelationID, error) {
	return oldestRelation(u, tlscerts.Endpoint, "easyrsa:client")
}

// lastRequest is this unit's databag there.
func lastRequest(u *reactive.Unit) (hooktool.Bag, error) {
	id, err := authority(u)
	if err != nil {
		return nil, err
	}
	return u.Juju.UnitBag(id, u.Env.Unit)
}

// Certificates is what the CA has issued to this unit, held against the request
// as it now stands. A server certificate that lacks a newly requested name is
// still given, so that the unit serves on.
func Certificates(u *reactive.Unit) (tlscerts.Set, error) {
	id, err := authority(u)
	if err != nil {
		return tlscerts.Set{}, err
	}
	own, err := lastRequest(u)
	if err != nil {
		return tlscerts.Set{}, err
	}
	units, err := u.Juju.Members(id)
	if model.UnlessGone(err) != nil {
		return tlscerts.Set{}, err
	}
	bags := make([]hooktool.Bag, len(units))
	for i, unit := range units {
		if bags[i], err = model.BagOf(u, id, unit); err != nil {
			return tlscerts.Set{}, err
		}
	}
	set, err := tlscerts.Parse(bags, u.Env.Unit, tlscerts.RequestedNames(own))
	if err != nil && !errors.Is(err, errors.NotYetAvailable) {
		return tlscerts.Set{}, reactive.Blocked("bad data on %s: %v", tlscerts.Endpoint, err)
	}
	return set, waitingFor(err, "certificates")
}

// certificateRequest asks for every name by which a client may reach this unit's API server.
func certificateRequest(u *reactive.Unit) (hooktool.Bag, error) {
	var own hooktool.Bag
	request, err := reactive.Gather(u, func(g *reactive.Gathering) tlscerts.Request {
		own = reactive.Get(g, lastRequest)
		o, unit := reactive.Get(g, model.Options), reactive.Get(g, model.OwnAddresses)
		dns, fronts := reactive.Get(g, ClusterDNS), reactive.Get(g, balancers)
		return tlscerts.Request{Unit: u.Env.Unit, Address: unit.Public, Names: slices.Concat(
			[]string{host.Loopback, u.Host.Hostname, fronts.Internal, fronts.External},
			tlscerts.ServiceNames(dns.Domain, o.ServiceCIDRs),
			unit.All, o.LoadBalancerIPs, o.HAAddresses, o.ExtraSANs,
		)}
	})
	if err != nil {
		return nil, err
	}
	devices, err := networkDevices(u.Host)
	if err != nil {
		return nil, err
	}
	fullName, err := model.FullName(u)
	request.Names = slices.Concat(request.Names, globalAddresses(devices), []string{fullName})
	if err != nil {
		// A resolver that is down must not cost the certificate a name.
		request.Names = append(request.Names, tlscerts.RequestedNames(own)...)
	}
	return request.Bag(own, u.Rand)
}

func requestCertificates(u *reactive.Unit, id hooktool.RelationID, request hooktool.Bag) error {
	_, err := u.Juju.UpdateUnitBag(id, request)
	return err
}

func checkCertificates(_ *reactive.Unit, set tlscerts.Set) error {
	if len(set.Missing) > 0 {
		return reactive.Waiting("waiting for a server certificate that covers %s", strings.Join(set.Missing, ", "))
	}
	return nil
}
