package relations

import (
	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubedns"
)

// dnsProvider gives what a related DNS charm says now, or the status that says
// why it says nothing. With no such relation it gives the zero value.
var dnsProvider = reactive.Fact(func(u *reactive.Unit) (kubedns.Service, error) {
	ids, err := model.Relations(u, kubedns.Endpoint)
	if err != nil || len(ids) == 0 {
		return kubedns.Service{}, err
	}
	dns, err := firstAnswer(u, ids, func(bag hooktool.Bag) (kubedns.Service, error) {
		dns, err := kubedns.Parse(bag)
		if err == nil && dns == (kubedns.Service{}) {
			err = errors.NotYetAvailable
		}
		return dns, err
	})
	return dns, waitingFor(err, kubedns.Endpoint)
})

// providedDNS is dnsProvider, with the last answer standing in for a silent or
// faulty provider.
var providedDNS = reactive.Fact(func(u *reactive.Unit) (kubedns.Service, error) {
	dns, err := dnsProvider(u)
	if err == nil || reactive.Fatal(err) {
		return dns, err
	}
	plan, err := workerPlan(u)
	return plan.ProvidedDNS, err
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
	plan.ProvidedDNS, err = providedDNS(u)
	return plan.DNS(o.DNSDomain), err
})
