package relations

import (
	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/relation/kubedns"
)

// dnsAnswers gives what the units of a related DNS charm say now, or the status
// that says why they say nothing. With no such relation it gives none.
var dnsAnswers = reactive.Fact(func(u *reactive.Unit) ([]kubedns.Service, error) {
	ids, err := model.Relations(u, kubedns.Endpoint)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	all, err := answers(u, ids[:1], func(bag hooktool.Bag) (kubedns.Service, error) {
		dns, err := kubedns.Parse(bag)
		if err == nil && dns == (kubedns.Service{}) {
			err = errors.NotYetAvailable
		}
		return dns, err
	})
	return all, waitingFor(err, kubedns.Endpoint)
})

// providedDNS is the provider's latest answer, or its last while it is silent or faulty.
var providedDNS = reactive.Fact(func(u *reactive.Unit) (p kubecontrol.Provided, err error) {
	plan, err := workerPlan(u)
	if err != nil {
		return p, err
	}
	all, err := dnsAnswers(u)
	if err != nil {
		return plan.Provided, reactive.FatalOnly(err)
	}
	if len(all) > 0 {
		p.ProvidedDNS, p.DNSAnswers = kubedns.Latest(all, plan.DNSAnswers, plan.ProvidedDNS), all
	}
	return p, nil
})

// ClusterDNS gives the DNS service that pods use, as the leader last planned
// it. It never asks the API server, and its address is "" until there is one.
var ClusterDNS = reactive.Fact(func(u *reactive.Unit) (kubedns.Service, error) {
	plan, err := workerPlan(u)
	if err != nil {
		return kubedns.Service{}, err
	}
	if plan.Options != nil {
		return plan.DNS(plan.Options.Domain), nil
	}
	o, err := model.Options(u)
	if err != nil {
		return kubedns.Service{}, err
	}
	plan.Provided, err = providedDNS(u)
	return plan.DNS(o.DNSDomain), err
})
