// Package cluster keeps Muster's objects in Kubernetes, and has the actions
// that work through the API server.
package cluster

import (
	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/clients"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
)

// Feature is the cluster's handlers and actions, and what they need of others.
type Feature struct {
	API reactive.Input[*kube.Client]
	// Rights are those of each application on kube-control.
	Rights reactive.Input[[]clients.Rights]
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	leading := model.Leading
	return reactive.Schedule{phase.Cluster: {
		{Name: "check-pools", When: leading, Run: reactive.With2(ledger.Current, ledger.PoolRules, checkPools)},
		{Name: "announce-place", When: model.Staying, Run: reactive.With(model.PeerRelation, announcePlace)},
		{Name: "label-nodes", When: leading, Run: model.UsingAPI(reactive.With2(f.API, nodePlan, labelNodes))},
	}}
}

// Actions implements reactive.Feature.
func (f Feature) Actions() []reactive.Action {
	return []reactive.Action{
		reactive.NewAction("list-pools", f.listPools),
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
