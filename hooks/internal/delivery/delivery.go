// Package delivery sends related units their tokens, in a databag or a Juju secret.
package delivery

import (
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/reactive"
)

// Feature is the handlers that deliver tokens, and what they need of others.
type Feature struct {
	// Cilium says that it is related: a new client token on any node restarts it on all.
	Cilium reactive.Input[bool]
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{
		phase.Tokens: {
			{Name: "keep-client-tokens", Run: reactive.With(ledger.Advanced, f.keepClients)},
			{Name: "fill-secrets", Gives: &secretsLeft, Run: reactive.With(ledger.Advanced, fillSecrets)},
		},
		phase.Deliver: {
			{Name: "publish-credentials", Run: reactive.With2(ledger.Next, secretsLeft.Of, publishCredentials)},
			{Name: "warn-of-former-leaders", When: model.Leading, Run: reactive.With(ledger.HiddenTokens, warnOfFormerLeaders)},
			{Name: "warn-of-kept-clients", Run: reactive.With(ledger.Served, warnOfKeptClients)},
			{Name: "withdraw-credentials", When: model.IsFollower, Run: withdrawCredentials},
			{Name: "remove-old-secret-revision", When: model.IsLeader, Run: removeOldRevision},
		},
	}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }
