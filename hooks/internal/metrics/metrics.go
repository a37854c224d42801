// Package metrics runs metrics-server and kube-state-metrics in the cluster,
// for the option enable-metrics.
package metrics

import (
	"slices"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/templates"
)

const instead = "to run metrics add-ons of your own, first set enable-metrics=false"

// Feature is a handler for each add-on, and what they need of others.
type Feature struct {
	API reactive.Input[*kube.Client]
	// APIServerArgs are the extra flags that the API server runs with.
	APIServerArgs reactive.Input[options.Args]
	// Inherited reports whether an object is an add-on that Muster is to take over.
	Inherited func(kube.Object) bool
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{phase.Cluster: {
		{Name: "deploy-metrics-server", When: model.Leading, Run: model.UsingAPI(reactive.With3(f.API, model.Options, f.APIServerArgs, f.deployServer))},
		{Name: "deploy-kube-state-metrics", When: model.Leading, Run: model.UsingAPI(reactive.With2(f.API, model.Options, f.deployStateMetrics))},
	}}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }

func (f Feature) deployStateMetrics(u *reactive.Unit, client *kube.Client, o options.Cluster) error {
	set, err := templates.KubeStateMetrics(o.ImageRegistry)
	if err != nil {
		return err
	}
	set.Leave = f.isOperators
	if !o.Metrics {
		return client.Discard(u.Context(), set)
	}
	if _, err := f.claim(u, client, set); err != nil {
		return err
	}
	return model.Ensure(u, client, set, instead)
}

// isOperators reports whether an object is neither Muster's nor Muster's to take over.
func (f Feature) isOperators(live kube.Object) bool { return !live.Managed() && !f.Inherited(live) }

// claim returns an add-on's live Deployment, if any. Until that is Muster's, one
// object of the operator's makes the whole add-on theirs: the error is then Skip.
func (f Feature) claim(u *reactive.Unit, client *kube.Client, set kube.Set) (kube.Object, error) {
	deployment, err := client.Live(u.Context(), find(set, kube.Deployments))
	if err != nil || deployment.Managed() {
		return deployment, err
	}
	for _, object := range set.Objects {
		live, err := client.Live(u.Context(), object)
		if err != nil {
			return deployment, err
		}
		if live.Exists() && f.isOperators(live) {
			u.Warn("not installing %s, since %s is not Muster's: delete that installation, or set enable-metrics=false", set.Name, live)
			return deployment, reactive.Skip
		}
	}
	return deployment, nil
}

// find returns a set's one object of a kind.
func find(set kube.Set, kind kube.Kind) kube.Object {
	return set.Objects[slices.IndexFunc(set.Objects, func(o kube.Object) bool { return o.Kind == kind.Name })]
}
