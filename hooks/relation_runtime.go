package hooks

import (
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/containerruntime"
)

// relatedRuntime gives the runtime, or the status that says why there is none.
var relatedRuntime = reactive.NewFact(func(u *reactive.Unit) (containerruntime.Runtime, error) {
	ids, err := liveRelations(u, containerruntime.Endpoint)
	if err != nil {
		return containerruntime.Runtime{}, err
	}
	if len(ids) == 0 {
		return containerruntime.Runtime{}, missingRelation(u, containerruntime.Endpoint, "containerd:containerd")
	}
	runtime, err := firstAnswer(u, ids, containerruntime.Parse)
	return runtime, waitingFor(err, "the container runtime")
})

// containerRuntime gives the runtime, or the zero value while there is none:
// only the kubelet needs one.
var containerRuntime = reactive.NewFact(func(u *reactive.Unit) (containerruntime.Runtime, error) {
	runtime, err := relatedRuntime.Of(u)
	if err == nil || reactive.Fatal(err) {
		return runtime, err
	}
	ids, err := liveRelations(u, containerruntime.Endpoint)
	if len(ids) == 0 {
		return containerruntime.Runtime{}, err
	}
	return lastAnswers(u.Host).Runtime, nil
})

var offerRuntime = reactive.Handler{
	Name: "offer-container-runtime",
	When: []reactive.Condition{notDying, clusterOptions.Known},
	Run: func(u *reactive.Unit) error {
		cluster, err := clusterOptions.Of(u)
		if err != nil {
			return err
		}
		if err := offer(u, containerruntime.Endpoint, containerruntime.Offer(cluster.ImageRegistry)); err != nil {
			return err
		}
		return relatedRuntime.Known(u)
	},
}
