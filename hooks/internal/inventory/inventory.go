// Package inventory tells the operator who holds or held which tokens, and what each
// control-plane unit serves.
package inventory

import (
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
)

// Feature is the inventory's handlers and actions, and what they need of others.
type Feature struct {
	API reactive.Input[*kube.Client]
}

// Handlers implements reactive.Feature.
func (Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{
		phase.Offer: {{Name: "share-hostname", When: model.Staying, Run: reactive.With2(model.PeerRelation, hostnames, shareHostname)}},
	}
}

// Actions implements reactive.Feature.
func (f Feature) Actions() []reactive.Action {
	return []reactive.Action{reactive.NewAction("list-identities", f.listIdentities), reactive.NewAction("list-events", listEvents)}
}
