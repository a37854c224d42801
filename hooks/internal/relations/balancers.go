package relations

import (
	"cmp"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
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
var balancers = reactive.Fact(func(u *reactive.Unit) (balancerState, error) {
	plan, err := workerPlan(u)
	if err != nil {
		return balancerState{}, err
	}
	var fronts balancerState
	if fronts.Internal, err = fronts.read(u, loadbalancer.Internal, plan.Balancers.Internal); err != nil {
		return balancerState{}, err
	}
	fronts.External, err = fronts.read(u, loadbalancer.External, plan.Balancers.External)
	return fronts, err
})

// read returns b's address, and notes in s why there is no new one.
func (s *balancerState) read(u *reactive.Unit, b loadbalancer.Balancer, last string) (string, error) {
	ids, err := model.Relations(u, b.Endpoint)
	if err != nil || len(ids) == 0 {
		return "", err
	}
	var bag hooktool.Bag
	provider, err := u.Juju.RemoteApplication(ids[0])
	if provider != "" {
		bag, err = u.Juju.AppBag(ids[0], provider)
	}
	if model.UnlessGone(err) != nil {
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

func checkBalancers(u *reactive.Unit, fronts balancerState) error {
	for _, trouble := range fronts.Troubles {
		u.Report(trouble)
	}
	return nil
}

// ExternalEndpoint is the URL for people's kubeconfigs.
func (f Feature) ExternalEndpoint(u *reactive.Unit) (string, error) {
	plan, err := workerPlan(u)
	if err != nil {
		return "", err
	}
	current, err := f.workerOptions(u)
	if err != nil {
		return "", err
	}
	if last := cmp.Or(current, plan.Options); last != nil && last.Endpoint != "" {
		return last.Endpoint, nil
	}
	fronts, err := balancers(u)
	if err != nil {
		return "", err
	}
	if url := cmp.Or(loadbalancer.External.URL(fronts.External), loadbalancer.Internal.URL(fronts.Internal)); url != "" {
		return url, nil
	}
	unit, err := model.OwnAddresses(u)
	if err != nil {
		return "", err
	}
	return apiServerURL(u.Host, unit.Public), nil
}
