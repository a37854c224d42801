package hooks

import (
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/relation/kubedns"
	"github.com/muster-charm/muster/lib/relation/loadbalancer"
)

// Keys of the peer relation: the application's plan, and each unit's API server.
const (
	workerPlanKey = "muster-kube-control"
	apiURLKey     = "muster-api-url"
	apiServedKey  = "muster-api-served"
)

// workerPlan gives the leader's last plan for kube-control. Before the first,
// it holds only the DNS service that this unit has already published, perhaps
// under the stock charm.
var workerPlan = reactive.NewFact(func(u *reactive.Unit) (kubecontrol.Plan, error) {
	shared, err := sharedBag.Of(u)
	if reactive.Fatal(err) {
		return kubecontrol.Plan{}, err
	}
	if text := shared[workerPlanKey]; text != "" {
		plan, err := kubecontrol.DecodePlan(text)
		if err == nil {
			return plan, nil
		}
		u.Warn("%v", err)
	}
	ids, err := liveRelations(u, kubecontrol.Endpoint)
	if err != nil || len(ids) == 0 {
		return kubecontrol.Plan{}, err
	}
	own, err := u.Juju.UnitBag(ids[0], u.Env.Unit)
	if err != nil {
		return kubecontrol.Plan{}, err
	}
	published, _ := kubedns.Parse(own) // What cannot be read is not worth keeping.
	providers, err := liveRelations(u, kubedns.Endpoint)
	if len(providers) > 0 {
		return kubecontrol.Plan{ProvidedDNS: published}, nil
	}
	return kubecontrol.Plan{BuiltinDNS: published.Address}, err
})

// workerOptions gives the options that concern workers, or nil while any option is invalid.
var workerOptions = reactive.NewFact(func(u *reactive.Unit) (*kubecontrol.Options, error) {
	cluster, err := clusterOptions.Of(u)
	if err != nil {
		return nil, fatalOnly(err)
	}
	fronts := cluster.LoadBalancerIPs
	if len(fronts) == 0 && len(cluster.HAAddresses) > 0 {
		inherited, err := inheritedHACluster(u)
		if err != nil {
			return nil, err
		}
		if inherited {
			fronts = cluster.HAAddresses
		}
	}
	o := &kubecontrol.Options{
		DefaultCNI: cluster.DefaultCNI,
		Domain:     cluster.DNSDomain,
		CoreDNS:    cluster.CoreDNS,
		Registry:   cluster.ImageRegistry,
		Labels:     cluster.Labels.Strings(),
		Taints:     cluster.Taints.Strings(),
	}
	if len(fronts) > 0 {
		o.Endpoint = loadbalancer.Internal.URL(fronts[0])
	}
	return o, nil
})

// inheritedHACluster reports whether the stock charm left hacluster holding the
// virtual address. Muster sets up none, but one that exists goes on working.
func inheritedHACluster(u *reactive.Unit) (bool, error) {
	ids, err := liveRelations(u, "ha")
	if err != nil || len(ids) == 0 {
		return false, err
	}
	ledger, err := servedLedger.Of(u)
	if err != nil {
		return false, fatalOnly(err)
	}
	return ledger.TookOver, nil
}

// announceAPIServer tells the leader where this unit serves, and that it has
// begun to. It never takes that back: an outage must not restart the kubelets.
var announceAPIServer = reactive.Handler{
	Name: "announce-api-server",
	When: []reactive.Condition{notDying, peerRelation.Known},
	Run: func(u *reactive.Unit) error {
		peers, err := peerRelation.Of(u)
		if err != nil {
			return err
		}
		own, err := u.Juju.UnitBag(peers, u.Env.Unit)
		if err != nil {
			return err
		}
		unit, err := unitAddresses.Of(u)
		if err != nil {
			return err
		}
		news := hooktool.Bag{apiURLKey: apiServerURL(u.Host, unit.Ingress)}
		if own[apiServedKey] == "" && api.Known(u) == nil {
			news[apiServedKey] = "true"
		}
		_, err = u.Juju.UpdateUnitBag(peers, news)
		return err
	},
}

var planKubeControl = reactive.Handler{
	Name: "plan-kube-control",
	When: []reactive.Condition{isLeader, notDying, peerRelation.Known, servedLedger.Known},
	Run: func(u *reactive.Unit) error {
		peers, err := peerRelation.Of(u)
		if err != nil {
			return err
		}
		plan, err := workerPlan.Of(u)
		if err != nil {
			return err
		}
		view, err := leadersView(u, peers)
		if err != nil {
			return err
		}
		_, err = u.Juju.UpdateAppBag(peers, hooktool.Bag{workerPlanKey: plan.Next(view).Encode()})
		return err
	},
}

func leadersView(u *reactive.Unit, peers hooktool.RelationID) (view kubecontrol.View, err error) {
	ledger, err := servedLedger.Of(u)
	if err != nil {
		return view, err
	}
	view.ClusterName = ledger.ClusterName
	if view.Units, err = announcedServers(u, peers, ledger.ControlPlane()); err != nil {
		return view, err
	}
	if view.Options, err = workerOptions.Of(u); err != nil {
		return view, err
	}
	if view.ExternalCloud, err = externalCloud.Of(u); err != nil {
		return view, err
	}
	if view.ProvidedDNS, err = providedDNS.Of(u); err != nil {
		return view, err
	}
	fronts, err := balancers.Of(u)
	if err != nil {
		return view, err
	}
	view.Balancers, view.BalancerDue = fronts.Balancers, fronts.Due
	address, err := builtinDNS.Of(u)
	if err == nil {
		view.BuiltinDNS = &address
	}
	return view, fatalOnly(err)
}

// announcedServers returns what each of units has announced. The list comes
// from the ledger, since a new leader may not have joined every peer yet.
func announcedServers(u *reactive.Unit, peers hooktool.RelationID, units []string) (map[string]kubecontrol.Server, error) {
	bags, err := peerBags.Of(u)
	if err != nil {
		return nil, err
	}
	servers := make(map[string]kubecontrol.Server, len(units))
	for _, unit := range units {
		bag := bags[unit]
		if unit == u.Env.Unit {
			if bag, err = u.Juju.UnitBag(peers, unit); err != nil {
				return nil, err
			}
		}
		servers[unit] = kubecontrol.Server{URL: bag[apiURLKey], Served: bag[apiServedKey] != ""}
	}
	return servers, nil
}

// offerKubeControl copies the plan to the workers. A dying unit does so too:
// for as long as its databag is read, it has to agree with the others.
var offerKubeControl = reactive.Handler{
	Name: "offer-kube-control",
	When: []reactive.Condition{hasRelation(kubecontrol.Endpoint), peerRelation.Known},
	Run: func(u *reactive.Unit) error {
		peers, err := peerRelation.Of(u)
		if err != nil {
			return err
		}
		// Read afresh, so that the leader publishes the plan of this very hook.
		shared, err := u.Juju.AppBag(peers, u.Env.Application())
		if err != nil {
			return err
		}
		if plan, err := kubecontrol.DecodePlan(shared[workerPlanKey]); err == nil && len(plan.Keys) > 0 {
			return offer(u, kubecontrol.Endpoint, plan.Keys)
		}
		return reactive.Waiting("waiting for the leader to settle what workers are told")
	},
}
