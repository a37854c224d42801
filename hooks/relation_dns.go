package hooks

import (
	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubedns"
)

// dnsProvider gives what a related DNS charm says now, or the status that says
// why it says nothing. With no such relation it gives the zero value.
var dnsProvider = reactive.NewFact(func(u *reactive.Unit) (kubedns.Service, error) {
	ids, err := liveRelations(u, kubedns.Endpoint)
	if err != nil || len(ids) == 0 {
		return kubedns.Service{}, err
	}
	service, err := firstAnswer(u, ids, func(bag hooktool.Bag) (kubedns.Service, error) {
		service, err := kubedns.Parse(bag)
		if err == nil && service == (kubedns.Service{}) {
			err = errors.NotYetAvailable
		}
		return service, err
	})
	return service, waitingFor(err, kubedns.Endpoint)
})

// providedDNS is dnsProvider, with the last answer standing in for a silent or
// faulty provider.
var providedDNS = reactive.NewFact(func(u *reactive.Unit) (kubedns.Service, error) {
	service, err := dnsProvider.Of(u)
	if err == nil || reactive.Fatal(err) {
		return service, err
	}
	plan, err := workerPlan.Of(u)
	return plan.ProvidedDNS, err
})

// clusterDNS gives the DNS service that pods use, as the leader last planned
// it. It never asks the API server, and its address is "" until there is one.
var clusterDNS = reactive.NewFact(func(u *reactive.Unit) (kubedns.Service, error) {
	plan, err := workerPlan.Of(u)
	if err != nil {
		return kubedns.Service{}, err
	}
	if plan.Options != nil {
		return plan.DNS(plan.Options.Domain), nil
	}
	cluster, err := clusterOptions.Of(u)
	if err != nil {
		return kubedns.Service{}, err
	}
	plan.ProvidedDNS, err = providedDNS.Of(u)
	return plan.DNS(cluster.DNSDomain), err
})

var checkDNSProvider = reactive.Handler{
	Name: "check-dns-provider",
	When: []reactive.Condition{notDying},
	Run:  dnsProvider.Known,
}
