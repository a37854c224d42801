package relations

import (
	"net"
	"slices"
	"strconv"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/certs"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/hacluster"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/relation/kubedns"
	"github.com/muster-charm/muster/lib/relation/loadbalancer"
)

// Keys of the peer relation: the application's plan, and each unit's API server.
const (
	workerPlanKey = "muster-kube-control"
	apiURLKey     = "muster-api-url"
	apiServedKey  = "muster-api-served"
	apiVirtualKey = "muster-api-virtual"
)

// workerPlan gives the leader's last plan for kube-control. Without one, it
// holds only the DNS service that this unit has already published, perhaps
// under an earlier charm.
var workerPlan = reactive.Fact(func(u *reactive.Unit) (kubecontrol.Plan, error) {
	shared, err := model.SharedBag(u)
	if reactive.Fatal(err) {
		return kubecontrol.Plan{}, err
	}
	if text := shared[workerPlanKey]; text != "" {
		if plan, err := kubecontrol.DecodePlan(text); err == nil {
			return plan, nil
		}
	}
	ids, err := model.Relations(u, kubecontrol.Endpoint)
	if err != nil || len(ids) == 0 {
		return kubecontrol.Plan{}, err
	}
	own, err := u.Juju.UnitBag(ids[0], u.Env.Unit)
	if err != nil {
		return kubecontrol.Plan{}, err
	}
	published, _ := kubedns.Parse(own) // What cannot be read is not worth keeping.
	provided, err := model.IsRelated(u, kubedns.Endpoint)
	if provided {
		return kubecontrol.Plan{Provided: kubecontrol.Provided{ProvidedDNS: published}}, nil
	}
	return kubecontrol.Plan{BuiltinDNS: published.Address}, err
})

// WorkerEndpoints are the URLs at which workers reach the API, sorted. There is at least one.
func WorkerEndpoints(u *reactive.Unit) ([]string, error) {
	plan, err := workerPlan(u)
	if err == nil && (len(plan.Keys) == 0 || len(plan.Endpoints()) == 0) {
		err = reactive.Waiting("waiting for the leader to settle what workers are told")
	}
	if err != nil {
		return nil, err
	}
	return slices.Sorted(slices.Values(plan.Endpoints())), nil
}

// workerOptions gives the options that concern workers, or nil while any option is invalid.
func (f Feature) workerOptions(u *reactive.Unit) (*kubecontrol.Options, error) {
	o, err := model.Options(u)
	if err != nil {
		return nil, reactive.FatalOnly(err)
	}
	told := &kubecontrol.Options{
		DefaultCNI: o.DefaultCNI,
		Domain:     o.DNSDomain,
		CoreDNS:    o.CoreDNS,
		Registry:   o.ImageRegistry,
		Labels:     o.Labels.Strings(),
		Taints:     o.Taints.Strings(),
	}
	if o.OwnBalancer != "" {
		told.Endpoint = "https://" + o.OwnBalancer
	} else if len(o.HAAddresses) > 0 {
		told.Endpoint, err = f.virtualEndpoint(u, o.HAAddresses[0])
	}
	return told, err
}

// virtualEndpoint gives the URL of address once hacluster holds it and every
// server's certificate covers it. It then gives it for as long as hacluster is
// related: a new leader's own subordinate may have yet to join.
func (f Feature) virtualEndpoint(u *reactive.Unit, address string) (string, error) {
	url := loadbalancer.Internal.URL(address)
	return reactive.Gather(u, func(g *reactive.Gathering) string {
		related := reactive.Get(g, func(u *reactive.Unit) (bool, error) { return model.IsRelated(u, hacluster.Endpoint) })
		if last := reactive.Get(g, workerPlan).Options; related && last != nil && last.Endpoint == url {
			return url
		}
		covered := canServeAs(u.Host, address)
		for unit, bag := range reactive.Get(g, unitBags) {
			// A unit of the stock charm announces nothing.
			covered = covered && (unit == u.Env.Unit || bag[apiServedKey] == "" || bag[apiVirtualKey] == address)
		}
		if covered && reactive.Get(g, f.VirtualAddressHeld) {
			return url
		}
		return ""
	})
}

// canServeAs is false while the API server has a certificate that lacks an address or a name.
func canServeAs(h *host.Host, address string) bool {
	text, _ := h.ReadFile(host.ServerCert) // What cannot be read does not parse.
	chain, err := certs.Parse(text)
	return err != nil || len(chain) == 0 || chain[0].VerifyHostname(address) == nil
}

// apiServerURL returns the URL of this unit's API server at address.
func apiServerURL(h *host.Host, address string) string {
	return "https://" + net.JoinHostPort(address, strconv.Itoa(h.Ports.APIServer))
}

// announceAPIServer tells the leader where this unit serves, and that it has
// begun to. It never takes that back: an outage must not restart the kubelets.
func (f Feature) announceAPIServer(u *reactive.Unit, peers hooktool.RelationID, own hooktool.Bag, at model.Addresses) error {
	served := own[apiServedKey] != "" || reactive.Has(f.API)(u) == nil
	news, err := ownBackends(u, served)
	if err != nil {
		return err
	}
	news[apiURLKey] = apiServerURL(u.Host, at.Ingress)
	if o, err := model.Options(u); reactive.Fatal(err) {
		return err
	} else if len(o.HAAddresses) > 0 && canServeAs(u.Host, o.HAAddresses[0]) {
		news[apiVirtualKey] = o.HAAddresses[0]
	} else if own[apiVirtualKey] != "" {
		news[apiVirtualKey] = ""
	}
	if served {
		news[apiServedKey] = "true"
	}
	_, err = u.Juju.UpdateUnitBag(peers, news)
	return err
}

func planKubeControl(u *reactive.Unit, peers hooktool.RelationID, view kubecontrol.View, last kubecontrol.Plan) error {
	_, err := u.Juju.UpdateAppBag(peers, hooktool.Bag{workerPlanKey: last.Next(view).Encode()})
	return err
}

func (f Feature) leadersView(u *reactive.Unit) (kubecontrol.View, error) {
	l, err := ledger.Current(u)
	if err != nil {
		return kubecontrol.View{}, err
	}
	view, err := reactive.Gather(u, func(g *reactive.Gathering) kubecontrol.View {
		fronts := reactive.Get(g, balancers)
		return kubecontrol.View{
			ClusterName:   l.ClusterName,
			Units:         announcedServers(reactive.Get(g, unitBags)),
			Options:       reactive.Get(g, f.workerOptions),
			ExternalCloud: reactive.Get(g, model.ExternalCloud),
			Provided:      reactive.Get(g, providedDNS),
			Balancers:     fronts.Balancers,
			BalancerDue:   fronts.Due,
		}
	})
	if err != nil {
		return view, err
	}
	address, err := f.BuiltinDNS(u)
	if err == nil {
		view.BuiltinDNS = &address
	}
	return view, reactive.FatalOnly(err)
}

func announcedServers(units model.Bags) map[string]kubecontrol.Server {
	servers := make(map[string]kubecontrol.Server, len(units))
	for unit, bag := range units {
		servers[unit] = kubecontrol.Server{URL: bag[apiURLKey], Served: bag[apiServedKey] != ""}
	}
	return servers
}

// offerKubeControl copies the plan to the workers. A dying unit does so too:
// for as long as its databag is read, it has to agree with the others.
func offerKubeControl(u *reactive.Unit, peers hooktool.RelationID) error {
	// Read afresh, so that the leader publishes the plan of this very hook.
	shared, err := u.Juju.AppBag(peers, u.Env.Application())
	if err != nil {
		return err
	}
	plan, err := kubecontrol.DecodePlan(shared[workerPlanKey])
	if err == nil && len(plan.Keys) > 0 {
		return offer(u, kubecontrol.Endpoint, plan.Keys)
	}
	if err != nil && shared[workerPlanKey] != "" {
		u.Warn("%v", err)
	}
	return reactive.Waiting("waiting for the leader to settle what workers are told")
}
