package hooks

import (
	"cmp"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/relation/loadbalancer"
)

// balancerState is what the related balancers have answered.
type balancerState struct {
	kubecontrol.Balancers
	// Due is true while a balancer has given neither an address nor a refusal.
	Due bool
	// Troubles has a status for each related balancer that gives no address now.
	Troubles []error
}

// balancers gives the balancers' addresses. One that falls silent or reports
// an error keeps its last address for as long as it is related. Nothing that
// starts an API server waits for a balancer.
var balancers = reactive.NewFact(func(u *reactive.Unit) (balancerState, error) {
	plan, err := workerPlan.Of(u)
	if err != nil {
		return balancerState{}, err
	}
	var state balancerState
	if state.Internal, err = state.read(u, loadbalancer.Internal, plan.Balancers.Internal); err != nil {
		return balancerState{}, err
	}
	state.External, err = state.read(u, loadbalancer.External, plan.Balancers.External)
	return state, err
})

// read returns b's address, and notes in s why there is no new one.
func (s *balancerState) read(u *reactive.Unit, b loadbalancer.Balancer, last string) (string, error) {
	ids, err := liveRelations(u, b.Endpoint)
	if err != nil || len(ids) == 0 {
		return "", err
	}
	if len(ids) > 1 {
		u.Warn("only the oldest of %d %s relations is used", len(ids), b.Endpoint)
	}
	var bag hooktool.Bag
	provider, err := u.Juju.RemoteApplication(ids[0])
	if provider != "" {
		bag, err = u.Juju.AppBag(ids[0], provider)
	}
	if unlessGone(err) != nil {
		return "", err
	}
	address, err := b.Address(bag)
	switch {
	case errors.Is(err, errors.NotYetAvailable):
		s.Due = true
		s.Troubles = append(s.Troubles, waitingFor(err, b.Endpoint))
	case err != nil:
		s.Troubles = append(s.Troubles, reactive.Blocked("%s: %v", b.Endpoint, err))
	}
	return cmp.Or(address, last), nil
}

var requestBalancers = reactive.Handler{
	Name: "request-balancers",
	When: []reactive.Condition{isLeader, notDying},
	Run: func(u *reactive.Unit) error {
		if err := requestBalancer(u, loadbalancer.Internal); err != nil {
			return err
		}
		return requestBalancer(u, loadbalancer.External)
	},
}

func requestBalancer(u *reactive.Unit, b loadbalancer.Balancer) error {
	ids, err := liveRelations(u, b.Endpoint)
	if err != nil || len(ids) == 0 {
		return err
	}
	own, err := u.Juju.AppBag(ids[0], u.Env.Application())
	if err != nil {
		return err
	}
	request, err := b.Request(own, u.Rand)
	if err != nil {
		return err
	}
	_, err = u.Juju.UpdateAppBag(ids[0], request)
	return err
}

var checkBalancers = reactive.Handler{
	Name: "check-balancers",
	When: []reactive.Condition{notDying},
	Run: func(u *reactive.Unit) error {
		state, err := balancers.Of(u)
		for _, trouble := range state.Troubles {
			u.Report(trouble)
		}
		return err
	},
}

// externalEndpoint is the URL for people's kubeconfigs.
var externalEndpoint = reactive.NewFact(func(u *reactive.Unit) (string, error) {
	plan, err := workerPlan.Of(u)
	if err != nil {
		return "", err
	}
	current, err := workerOptions.Of(u)
	if err != nil {
		return "", err
	}
	if last := cmp.Or(current, plan.Options); last != nil && last.Endpoint != "" {
		return last.Endpoint, nil
	}
	state, err := balancers.Of(u)
	if err != nil {
		return "", err
	}
	if url := cmp.Or(loadbalancer.External.URL(state.External), loadbalancer.Internal.URL(state.Internal)); url != "" {
		return url, nil
	}
	unit, err := unitAddresses.Of(u)
	if err != nil {
		return "", err
	}
	return apiServerURL(u.Host, unit.Public), nil
})
