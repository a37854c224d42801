// Package relations asks other charms for what the services need, and tells
// them about the services. Each file is one relation.
package relations

import (
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/cni"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
)

// Feature is the relations' handlers, and what they need of others.
type Feature struct {
	API reactive.Input[*kube.Client]
	// BuiltinDNS is the address of the cluster's own DNS service, or "".
	BuiltinDNS reactive.Input[string]
	// VirtualAddressHeld says that the hacluster on this machine holds the addresses in the options.
	VirtualAddressHeld reactive.Input[bool]
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	staying := model.Staying
	return reactive.Schedule{
		phase.Ask: {
			{Name: "choose-addresses", Gives: &certifiedAddresses, When: staying, Run: reactive.With2(lastRequest, model.OwnAddresses, chooseAddresses)},
			{Name: "request-certificates", When: staying, Run: reactive.With2(authority, certificateRequest, requestCertificates)},
			{Name: "check-certificates", When: staying, Run: reactive.With(Certificates, checkCertificates)},
			{Name: "check-etcd", When: staying, Run: reactive.Has(Etcd)},
			{Name: "offer-container-runtime", When: staying, Run: reactive.With(model.Options, offerRuntime)},
			{Name: "remember-subordinates", When: staying, Run: reactive.With2(relatedPlugins, Runtime, rememberSubordinates)},
			{Name: "note-spare-relations", When: staying, Run: noteSpareRelations},
		},
		phase.Offer: {
			{Name: "offer-cni", When: reactive.All(staying, model.HasRelation(cni.Endpoint)), Run: reactive.With(model.Options, offerCNI)},
			{Name: "choose-cni", When: staying, Run: reactive.With2(model.Options, relatedPlugins, chooseCNI)},
			{Name: "check-expiry", When: staying, Run: checkExpiry},
			{Name: "check-balancers", When: staying, Run: reactive.With(balancers, checkBalancers)},
			{Name: "check-dns-provider", When: staying, Run: reactive.Has(dnsAnswers)},
			{Name: "announce-api-server", When: staying, Run: reactive.With3(model.PeerRelation, model.OwnPeerBag, model.OwnAddresses, f.announceAPIServer)},
			{Name: "request-balancers", When: model.Leading, Run: reactive.With(unitBags, requestBalancers)},
			{Name: "plan-kube-control", When: model.Leading, Run: reactive.With3(model.PeerRelation, f.leadersView, workerPlan, planKubeControl)},
		},
		phase.Deliver: {
			{Name: "offer-kube-control", When: model.HasRelation(kubecontrol.Endpoint), Run: reactive.With(model.PeerRelation, offerKubeControl)},
		},
	}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }
