// Package people gives people tokens and kubeconfigs, and takes them away.
package people

import (
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/reactive"
)

// Feature is the handlers and actions for people, and what they need of others.
type Feature struct {
	Kubeconfigs Kubeconfigs
	Revoke      reactive.Input[ledger.Revocation]
}

// Handlers implements reactive.Feature.
func (Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{
		phase.Share:  {{Name: "remove-dead-kubeconfigs", Run: reactive.With(ledger.Served, removeDeadKubeconfigs)}},
		phase.Remove: {{Name: "remove-kubeconfigs", Run: removeAllKubeconfigs}},
	}
}

// Actions implements reactive.Feature.
func (f Feature) Actions() []reactive.Action {
	return []reactive.Action{
		reactive.NewAction("get-kubeconfig", f.getKubeconfig).Revealing("kubeconfig"),
		reactive.NewAction("user-create", f.userCreate),
		reactive.NewAction("user-delete", f.userDelete),
		reactive.NewAction("user-list", userList),
	}
}
