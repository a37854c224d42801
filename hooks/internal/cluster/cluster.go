// Package cluster keeps Muster's objects in Kubernetes, and has the actions
// that work through the API server.
package cluster

import (
	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
)

// Feature is the cluster's handlers and actions, and what they need of others.
type Feature struct {
	API reactive.Input[*kube.Client]
	// WebhookCerts are the certificates of every unit's daemon.
	WebhookCerts reactive.Input[[]byte]
	// NoDaemon says that some unit is about to run without that daemon.
	NoDaemon func(*reactive.Unit) bool
	// InheritedObject reports whether an object is an add-on that Muster is to take over.
	InheritedObject func(kube.Object) bool
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	leading := model.Leading
	return reactive.Schedule{phase.Cluster: {
		{Name: "check-pools", When: leading, Run: reactive.With2(ledger.Current, ledger.PoolRules, checkPools)},
		{Name: "register-admission", Gives: &admitting, When: leading, Run: model.UsingAPI(reactive.With2(f.API, f.WebhookCerts, f.registerAdmission))},
		// Nodes are labelled before anything can make a pod.
		{Name: "label-nodes", When: leading, Run: model.UsingAPI(reactive.With2(f.API, nodePlan, labelNodes))},
		{Name: "apply-rbac", Gives: &rolesApplied, When: leading, Run: model.UsingAPI(reactive.With(f.API, applyRBAC))},
		{
			// Admission is what holds a narrow client to its own Node.
			Name: "bind-clients", Gives: &clientsBound, When: reactive.All(reactive.Has(admitting.Of), reactive.Has(rolesApplied.Of)),
			Run: model.UsingAPI(reactive.With3(f.API, ledger.Current, ledger.PoolRules, bindClients)),
		},
		{Name: "note-admitted", When: reactive.Has(clientsBound.Of), Run: reactive.With(model.PeerRelation, f.noteAdmitted)},
		{Name: "deploy-dns", When: leading, Run: model.UsingAPI(reactive.With2(f.API, model.Options, f.deployDNS))},
		{Name: "find-dns", Gives: &dnsAddress, When: leading, Run: model.UsingAPI(reactive.With(f.API, findDNS))},
	}}
}

// Actions implements reactive.Feature.
func (f Feature) Actions() []reactive.Action {
	return []reactive.Action{
		reactive.NewAction("list-pools", listPools),
		apiAction(f, "prune-nodes", pruneNodes, leaderPrunes),
		apiAction(f, "namespace-list", namespaceList),
		apiAction(f, "namespace-create", namespaceCreate),
		apiAction(f, "namespace-delete", namespaceDelete),
		apiAction(f, "apply-manifest", applyManifest),
	}
}

// apiAction declares an action that works through this unit's API server.
func apiAction[P any](f Feature, name string, run func(*reactive.Unit, *kube.Client, P) (reactive.Results, error), when ...reactive.Condition) reactive.Action {
	return reactive.NewAction(name, func(u *reactive.Unit, params P) (reactive.Results, error) {
		client, err := f.API(u)
		if err != nil {
			return nil, errors.Annotatef(err, "cannot run %s", name)
		}
		return run(u, client, params)
	}, when...)
}
