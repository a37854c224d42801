package relations

import (
	"slices"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
	"github.com/muster-charm/muster/lib/state"
)

// spareAddresses are a unit's addresses other than those that it is known by,
// as they were when it last got new ones of those. Addresses come and go, and
// following each would restart the API server.
type spareAddresses struct {
	Main  []string `json:"main"`
	Spare []string `json:"spare"`
}

var (
	lastAddresses = state.Named[spareAddresses]("addresses.json")
	// certifiedAddresses are all of this unit's addresses that go in its certificate.
	certifiedAddresses reactive.Result[[]string]
)

func chooseAddresses(u *reactive.Unit, asked hooktool.Bag, own model.Addresses) error {
	main := append([]string{own.Ingress, own.Public}, own.NodeIPs...)
	chosen, err := lastAddresses.Load(u.Host)
	if !slices.Equal(chosen.Main, main) {
		devices, listErr := networkDevices(u.Host)
		if listErr != nil {
			return listErr
		}
		spare := slices.Concat(own.All, globalAddresses(devices))
		if names := tlscerts.RequestedNames(asked); err != nil && len(names) > 0 {
			// An earlier charm or release has asked, and its choice stands.
			spare = slices.DeleteFunc(spare, func(address string) bool { return !slices.Contains(names, address) })
		} else {
			spare = u.Host.WithoutTemporary(spare)
		}
		chosen = spareAddresses{Main: main, Spare: spare}
	}
	certifiedAddresses.Set(u, slices.Concat(chosen.Main, chosen.Spare))
	return lastAddresses.Save(u.Host, chosen)
}

// certificateRequest asks for every name by which a client may reach this unit's API server.
func certificateRequest(u *reactive.Unit) (hooktool.Bag, error) {
	var own hooktool.Bag
	request, err := reactive.Gather(u, func(g *reactive.Gathering) tlscerts.Request {
		own = reactive.Get(g, lastRequest)
		o, dns, fronts := reactive.Get(g, model.Options), reactive.Get(g, ClusterDNS), reactive.Get(g, balancers)
		return tlscerts.Request{Unit: u.Env.Unit, Address: reactive.Get(g, model.OwnAddresses).Public, Names: slices.Concat(
			[]string{host.Loopback, u.Host.Hostname, fronts.Internal, fronts.External, reactive.Get(g, model.KnownServiceNetwork).APIAddress},
			tlscerts.ServiceNames(dns.Domain, o.ServiceCIDRs),
			reactive.Get(g, certifiedAddresses.Of), o.LoadBalancerIPs, o.HAAddresses, o.ExtraSANs,
		)}
	})
	if err != nil {
		return nil, err
	}
	fullName, err := model.FullName(u)
	request.Names = append(request.Names, fullName)
	if err != nil {
		// A resolver that is down must not cost the certificate a name.
		request.Names = append(request.Names, tlscerts.RequestedNames(own)...)
	}
	return request.Bag(own, u.Rand)
}
