package relations

import (
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/containerruntime"
)

// relatedRuntime gives the runtime, or the status that says why there is none.
var relatedRuntime = reactive.Fact(func(u *reactive.Unit) (containerruntime.Runtime, error) {
	ids, err := model.Relations(u, containerruntime.Endpoint)
	if err != nil {
		return containerruntime.Runtime{}, err
	}
	if len(ids) == 0 {
		return containerruntime.Runtime{}, missingRelation(u, containerruntime.Endpoint, "containerd:containerd")
	}
	runtime, err := subordinateAnswer(u, ids, containerruntime.Parse)
	return runtime, waitingFor(err, "the container runtime")
})

// Runtime gives the runtime, or the zero value while there is none:
// only the kubelet needs one.
var Runtime = reactive.Fact(func(u *reactive.Unit) (containerruntime.Runtime, error) {
	runtime, err := relatedRuntime(u)
	if err == nil || reactive.Fatal(err) {
		return runtime, err
	}
	ids, err := model.Relations(u, containerruntime.Endpoint)
	if len(ids) == 0 {
		return containerruntime.Runtime{}, err
	}
	return lastAnswers.Get(u.Host).Runtime, nil
})

func offerRuntime(u *reactive.Unit, o options.Cluster) error {
	if err := offer(u, containerruntime.Endpoint, containerruntime.Offer(o.ImageRegistry)); err != nil {
		return err
	}
	return reactive.Has(relatedRuntime)(u)
}
