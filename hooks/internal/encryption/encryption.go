// Package encryption has the API servers encrypt Secrets in etcd, and moves the
// Secrets from one key to another. The rules are in lib/encryption.
package encryption

import (
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
)

// Feature is the handlers for encryption, and what they need of others.
type Feature struct {
	API reactive.Input[*kube.Client]
	// LastFile is the configuration that the API server's flags last named, or "".
	LastFile reactive.Input[string]
	// Outside is Vault's key.
	Outside reactive.Input[encryption.Outside]
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{
		phase.Prepare:  {{Name: "find-encryption", Gives: &found, Run: f.findEncryption}},
		phase.Tokens:   {{Name: "plan-encryption", Run: reactive.With(ledger.Advanced, f.advance)}},
		phase.Services: {{Name: "report-encryption", When: model.Staying, Run: reactive.With2(model.PeerRelation, ledger.Current, report)}},
		phase.Cluster:  {{Name: "move-secrets", When: model.Staying, Run: model.UsingAPI(reactive.With(ledger.Current, f.moveSecrets))}},
	}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }

// HandedBack is met once the stock charm could read every Secret on this unit.
var HandedBack = reactive.With2(ledger.Current, lastStart, func(u *reactive.Unit, l *identity.Ledger, last start) error {
	if goal := l.Encryption.Goal(); last.Composed && goal.IsOutside() && l.Encryption.Settled() && !u.Host.Exists(host.EncryptionConfig) {
		return reactive.Blocked("the stock charm would lack %s on this unit: copy %s from another", goal.Title(), host.EncryptionConfig)
	}
	if last.Started() && (!l.Encryption.Settled() || last.Composed) {
		return reactive.Waiting("taking Muster's key off the Secrets, which the stock charm could not read")
	}
	return nil
})
