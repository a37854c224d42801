// Package systempods names in the leader's status the pods of kube-system that do not work.
package systempods

import (
	"slices"
	"strings"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/words"
)

// Feature is one handler, and what it needs of others.
type Feature struct {
	API reactive.Input[*kube.Client]
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{phase.Cluster: {
		{Name: "check-system-pods", When: reactive.All(atUpdateStatus, model.Leading), Run: model.UsingAPI(reactive.With2(f.API, model.RawOptions, checkPods))},
	}}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }

// atUpdateStatus spares the other hooks a list that has several pods for each node.
func atUpdateStatus(u *reactive.Unit) error { return model.SkipUnless(u.Env.Hook == "update-status") }

// checkPods leaves the unit active: a pod may be down only because its node is.
func checkPods(u *reactive.Unit, client *kube.Client, raw options.Raw) error {
	ignored, err := options.IgnoredPods(raw)
	if err != nil {
		return err
	}
	pods, err := client.Pods(u.Context(), kube.SystemNamespace)
	if err != nil {
		return err
	}
	var ailing []string
	for _, pod := range pods {
		if pod.Ailing() && !slices.ContainsFunc(ignored, func(prefix string) bool { return strings.HasPrefix(pod.Name, prefix) }) {
			ailing = append(ailing, pod.Name)
		}
	}
	if len(ailing) > 0 {
		u.Warn("%s not ready: %s", words.Count(len(ailing), "kube-system pod is", "kube-system pods are"), words.List(ailing, words.InStatus))
	}
	return nil
}
