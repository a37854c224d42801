package machine

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/state"
)

// optionsOf names the options that configure each service, its extra arguments first.
var optionsOf = map[service.Name][]string{
	service.APIServer: {
		"api-extra-args", "allow-privileged", "audit-policy", "audit-webhook-config",
		"authorization-mode", "authorization-webhook-config-file", "service-cidr",
	},
	service.ControllerManager: {"controller-manager-extra-args"},
	service.Scheduler:         {"scheduler-extra-args"},
	service.Kubelet:           {"kubelet-extra-args", "kubelet-extra-config", "register-with-taints"},
	service.Proxy:             {"proxy-extra-args", "proxy-extra-config"},
}

// configuration is all that it takes to run a service again as it once ran.
type configuration struct {
	Release service.Release `json:"release"`
	Spec    service.Spec    `json:"spec"`
	// Options are the values of the service's own options, from which Spec was made.
	Options options.Kept `json:"options"`
	// unfit says why the service must not be started with it now.
	unfit error
}

// history is what this unit knows of the starts of one service.
type history struct {
	// Good is the last configuration with which the service became ready, and Took is how long that took.
	Good *configuration `json:"good,omitempty"`
	Took time.Duration  `json:"took,omitempty"`
	// Earlier holds the controller manager's options before their last change. On
	// standby it does not read them all, so they may yet turn out to be bad.
	Earlier options.Kept `json:"earlier,omitempty"`

	// Refused is a change of options that was undone, and Undone is any other change that was.
	Refused setback `json:"refused,omitzero"`
	Undone  setback `json:"undone,omitzero"`
	// Stuck is a configuration that is in place but has not become ready, with no better one to go back to.
	Stuck setback `json:"stuck,omitzero"`
}

func historyOf(name service.Name) state.Record[history] {
	return state.Named[history]("history/" + string(name) + ".json")
}

// setback is a start that failed.
type setback struct {
	// Key is a digest of what was tried.
	Key   string `json:"key"`
	Cause string `json:"cause"`
	// Sure is true once the service has become ready without the change, so that the change is to blame.
	Sure bool `json:"sure,omitempty"`

	// Options are those that had changed, and Values is a digest of all the service's options.
	Options []string `json:"options,omitempty"`
	Values  string   `json:"values,omitempty"`
	// Beside is a digest of what else had changed, if anything had.
	Beside string `json:"beside,omitempty"`
}

// status returns what to tell the operator of a change that was undone on a unit.
func (s setback) status(name service.Name, unit string) error {
	switch changed := strings.Join(s.Options, " and "); {
	case changed == "":
		return reactive.Blocked("%s is back on its last good binary, certificates and settings, since with the new ones %s: "+
			"correct them, or try again: juju run %s restart retry=true", name, s.Cause, unit)
	case !s.Sure:
		return reactive.Waiting("waiting for %s to be ready before trying option %s again", name, changed)
	default:
		return reactive.Blocked("cannot use option %s: %s keeps its last good value, since on %s %s: correct the option",
			changed, name, unit, s.Cause)
	}
}

func digestOf(values ...any) string {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(values) // They are all plain data.
	return hex.EncodeToString(digest.Sum(nil))
}
