package relations

import (
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/loadbalancer"
)

// backendKey is where a unit's peer databag has its address for a balancer,
// once its API server has been ready.
func backendKey(b loadbalancer.Balancer) string { return "muster-" + b.Endpoint }

// ownBackends returns those keys. Each address is that of the balancer's own binding.
func ownBackends(u *reactive.Unit, served bool) (hooktool.Bag, error) {
	backends := hooktool.Bag{}
	for _, b := range loadbalancer.Both() {
		backends[backendKey(b)] = ""
		ids, err := model.Relations(u, b.Endpoint)
		if err != nil {
			return nil, err
		}
		if len(ids) > 0 && served {
			own, err := model.BagOf(u, ids[0], u.Env.Unit)
			if err != nil {
				return nil, err
			}
			backends[backendKey(b)] = own["ingress-address"]
		}
	}
	return backends, nil
}

// unitBags gives the peer databag of each unit in the ledger, this one's too.
func unitBags(u *reactive.Unit) (model.Bags, error) {
	l, err := ledger.Current(u)
	if err != nil {
		return nil, err
	}
	return reactive.Gather(u, func(g *reactive.Gathering) model.Bags {
		bags, peers := model.Bags{}, reactive.Get(g, ledger.Peers)
		for _, unit := range l.ControlPlane() {
			bags[unit] = peers[unit]
		}
		bags[u.Env.Unit] = reactive.Get(g, model.OwnPeerBag)
		return bags
	})
}

func requestBalancers(u *reactive.Unit, units model.Bags) error {
	for _, b := range loadbalancer.Both() {
		if err := requestBalancer(u, b, units); err != nil {
			return err
		}
	}
	return nil
}

// requestBalancer names the units that have been ready: a request that names
// none stands for them all.
func requestBalancer(u *reactive.Unit, b loadbalancer.Balancer, units model.Bags) error {
	ids, err := model.Relations(u, b.Endpoint)
	if err != nil || len(ids) == 0 {
		return err
	}
	own, err := u.Juju.AppBag(ids[0], u.Env.Application())
	if err != nil {
		return err
	}
	var backends []string
	for _, bag := range units {
		switch address := bag[backendKey(b)]; {
		case address != "":
			backends = append(backends, address)
		case b.TakesEveryUnit(own) && (bag[apiURLKey] == "" || bag[apiServedKey] != ""):
			return nil // It may be serving under an earlier charm, and must not be dropped.
		}
	}
	if len(backends) == 0 {
		return nil
	}
	request, err := b.Request(own, backends, u.Rand)
	if err != nil {
		return err
	}
	_, err = u.Juju.UpdateAppBag(ids[0], request)
	return err
}
