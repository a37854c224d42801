package relations

import (
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/cni"
	"github.com/muster-charm/muster/lib/relation/containerruntime"
	"github.com/muster-charm/muster/lib/state"
)

// subordinateAnswers is the last sound word of the related subordinates. It
// stands in while one is silent or sends bad data, which would otherwise
// restart the API server without privileged pods.
type subordinateAnswers struct {
	Networks map[string]cni.Network   `json:"networks"`
	Runtime  containerruntime.Runtime `json:"runtime"`
}

var lastAnswers = state.Named[subordinateAnswers]("subordinates.json")

func rememberSubordinates(u *reactive.Unit, plugins networkPlugins, containers containerruntime.Runtime) error {
	return lastAnswers.Save(u.Host, subordinateAnswers{Networks: plugins.byApplication, Runtime: containers})
}
