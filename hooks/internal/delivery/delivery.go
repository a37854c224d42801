// Package delivery sends related units their tokens, in a databag or a Juju secret.
package delivery

import (
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/reactive"
)

// Feature is the handlers that deliver tokens.
type Feature struct{}

// Handlers implements reactive.Feature.
func (Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{
		phase.Tokens: {{Name: "fill-secrets", Run: reactive.With(ledger.Advanced, fillSecrets)}},
		phase.Deliver: {
			{Name: "publish-credentials", Run: reactive.With(ledger.Next, publishCredentials)},
			{Name: "withdraw-credentials", When: model.IsFollower, Run: withdrawCredentials},
			{Name: "remove-old-secret-revision", When: model.IsLeader, Run: removeOldRevision},
		},
	}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }
