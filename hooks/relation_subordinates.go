package hooks

import (
	"encoding/json"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/cni"
	"github.com/muster-charm/muster/lib/relation/containerruntime"
)

const subordinatesFile = host.StateDir + "/subordinates.json"

// subordinateAnswers is the last sound word of the related subordinates. It
// stands in while one is silent or sends bad data, which would otherwise
// restart the API server without privileged pods.
type subordinateAnswers struct {
	Networks map[string]cni.Network   `json:"networks"`
	Runtime  containerruntime.Runtime `json:"runtime"`
}

// lastAnswers gives nothing when the file is missing or damaged: the next
// sound answer replaces it.
func lastAnswers(h *host.Host) subordinateAnswers {
	var last subordinateAnswers
	if text, err := h.ReadFile(subordinatesFile); err != nil || json.Unmarshal(text, &last) != nil {
		return subordinateAnswers{}
	}
	return last
}

var rememberSubordinates = reactive.Handler{
	Name: "remember-subordinates",
	When: []reactive.Condition{notDying},
	Run: func(u *reactive.Unit) error {
		plugins, err := relatedPlugins.Of(u)
		if err != nil {
			return err
		}
		runtime, err := containerRuntime.Of(u)
		if err != nil {
			return err
		}
		text, err := json.Marshal(subordinateAnswers{Networks: plugins.byApplication, Runtime: runtime})
		if err != nil {
			return errors.Annotate(err, "cannot encode the subordinates' answers")
		}
		_, err = u.Host.WriteFile(subordinatesFile, text, 0o600)
		return err
	},
}
