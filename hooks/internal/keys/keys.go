// Package keys replaces the keys that Muster makes.
//
// The leader moves a rotation on in the ledger, a step at a time. Each unit
// reports the keys that it has applied, and the features that use a key say
// when that is. The leader then does the step's work in the cluster, and notes
// the outcome in the peers' databag. That wakes it, and it takes the next step.
package keys

import (
	"slices"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
)

// Feature is the handlers and actions for keys, and what they need of others.
type Feature struct {
	API reactive.Input[*kube.Client]
	// HasServer says that this unit has run an API server.
	HasServer reactive.Input[bool]
	// AdmissionRegistered is met once every API server is told of every daemon's certificates.
	AdmissionRegistered reactive.Condition
	// Users are the other features that use keys.
	Users []ledger.KeyUser
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{
		phase.Tokens: {
			{Name: "advance-keys", Run: reactive.With(ledger.Advanced, advance)},
			{Name: "reissue-token-secrets", Gives: &reissued, Run: reactive.With(ledger.Advanced, f.reissueTokenSecrets)},
		},
		phase.Services: {{Name: "report-keys", When: model.Staying, Run: reactive.With2(model.PeerRelation, ledger.Keys, f.reportKeys)}},
		phase.Cluster: {
			{Name: "finish-key-steps", When: model.Leading, Run: reactive.With2(model.PeerRelation, ledger.Keys, f.finishSteps)},
			{Name: "distrust-retired-authorities", When: model.Leading, Run: reactive.With(ledger.Keys, f.keepRetiredAuthoritiesOut)},
		},
		phase.Deliver: {{Name: "summarise-keys", Run: summarise}},
	}
}

// Actions implements reactive.Feature.
func (f Feature) Actions() []reactive.Action {
	return []reactive.Action{
		reactive.NewAction("rotate-keys", f.rotateKeys),
		reactive.NewAction("list-keys", listKeys),
	}
}

// usersOf returns all who have a part in a purpose's rotation, this feature too.
func (f Feature) usersOf(purpose keyring.Name) []ledger.KeyUser {
	own := []ledger.KeyUser{
		{Purpose: keyring.Ledger, Applied: ledger.HoldStagedKey},
		{Purpose: keyring.ServiceAccount, Finish: inCluster(awaitTokenSecrets), Affected: affectedTokens},
		{Purpose: keyring.FrontProxy, Finish: inCluster(f.tellExtensionServers), Affected: affectedExtensions},
		{Purpose: keyring.Webhook, Finish: inCluster(func(u *reactive.Unit, s keyring.Set) error {
			if s.Rotation.Step == keyring.Promote {
				return nil
			}
			return f.AdmissionRegistered(u)
		})},
	}
	return slices.DeleteFunc(append(own, f.Users...), func(user ledger.KeyUser) bool { return user.Purpose != purpose })
}

// inCluster leaves out work in a cluster that no unit has served yet.
func inCluster(finish func(*reactive.Unit, keyring.Set) error) func(*reactive.Unit, keyring.Set) error {
	return func(u *reactive.Unit, s keyring.Set) error {
		p, err := progressOf(u)
		if err != nil || !p.anyServer() {
			return err
		}
		return finish(u, s)
	}
}
