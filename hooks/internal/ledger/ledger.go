// Package ledger opens, serves and advances the ledger of tokens, and has the
// actions that edit it.
//
// Every unit makes its token file show the committed ledger. The leader also
// drafts the next generation from what Juju says, and seals it for the peers.
package ledger

import (
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

// Feature is the ledger's handlers and actions, and what they need of others.
type Feature struct {
	// Start drafts the first ledger of a cluster that another charm has run. It
	// gives nil if none has.
	Start reactive.Input[*identity.Draft]
	// Inherit brings the tokens that such a charm has made into a draft.
	Inherit func(*reactive.Unit, *Draft) error
	// RowsTravel says that the rows of this unit's token file reach the leader
	// by other means, so a follower keeps those that the ledger lacks.
	RowsTravel func(*reactive.Unit) bool
	// Admitted says that the cluster has, at some time, been able to hold related
	// units to their rights.
	Admitted reactive.Input[bool]
	// RotateUser is rotate-tokens for a person, who needs a new kubeconfig too.
	RotateUser func(*reactive.Unit, RotateParams) (reactive.Results, error)
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{
		phase.Revoke: {{Name: "end-revoked-tokens", Run: endRevoked}},
		phase.Prepare: {
			{Name: "note-dying", Run: noteDying},
			{Name: "report-refused-options", Run: reactive.With(model.OptionChoice, checkOptions)},
		},
		phase.Tokens: {
			{Name: "serve-tokens", Gives: &serving, Run: reactive.With2(Open, Lagging, f.serve)},
			{Name: "draft-ledger", Gives: &drafted, When: model.Leading, Run: reactive.With(model.PeerRelation, f.draft)},
			{Name: "advance-ledger", Gives: &advanced, Run: reactive.With(drafted.Of, advance)},
		},
		phase.Share: {
			{Name: "seal-ledger", Gives: &sealed, Run: reactive.With(advanced.Of, seal)},
			{Name: "keep-options", When: model.Leading, Run: reactive.With2(model.PeerRelation, model.OptionChoice, keepOptions)},
			{Name: "report-to-peers", Run: reactive.With2(model.PeerRelation, ownReport, reportToPeers)},
		},
		phase.Deliver: {
			{Name: "wake-unconfirmed-units", Run: reactive.With(Next, wakeUnconfirmed)},
			{Name: "summarise-tokens", Run: reactive.With2(Served, Lagging, summarise)},
		},
	}
}

// Actions implements reactive.Feature.
func (f Feature) Actions() []reactive.Action {
	return []reactive.Action{
		reactive.NewAction("rotate-tokens", f.rotateTokens),
		reactive.NewAction("revoke-tokens", f.revokeTokens),
		reactive.NewAction("import-tokens", importTokens),
	}
}

// OwnKey names this unit in the ledger.
func OwnKey(u *reactive.Unit) identity.Key {
	return identity.Key{Kind: identity.ControlPlane, Name: u.Env.Unit}
}
