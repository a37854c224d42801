package ledger

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/words"
)

const revocationLimits = "Each API server refuses the tokens within 15 s of its unit's next hook. " +
	"That does not end a request that is open, such as a watch, exec or port-forward, " +
	"nor undo what the bearer made, such as service-account tokens, certificates and role bindings."

// RotateParams are the parameters of rotate-tokens.
type RotateParams struct {
	Unit        string        `json:"unit"`
	Application string        `json:"application"`
	Node        string        `json:"node"`
	User        string        `json:"user"`
	All         bool          `json:"all"`
	TTL         reactive.Text `json:"ttl"`
	Reason      string        `json:"reason"`
	DryRun      bool          `json:"dry-run"`
}

func (f Feature) rotateTokens(u *reactive.Unit, p RotateParams) (reactive.Results, error) {
	if err := CheckReason(p.Reason); err != nil {
		return nil, err
	}
	selector := identity.Selector{Unit: p.Unit, Application: p.Application, Node: p.Node, All: p.All}
	switch {
	case p.User != "" && selector == identity.Selector{}:
		return f.RotateUser(u, p)
	case p.User != "" || !selector.Single():
		return nil, errors.New("give exactly one of unit=<app/n>, application=<app>, node=<name>, user=<name> and all=true")
	case p.TTL != "":
		return nil, errors.New("ttl goes only with user=<name>: the option token-ttl governs units' tokens")
	}
	d, err := Edit(u)
	if err != nil {
		return nil, err
	}
	outcome, err := d.Rotate(selector, cmp.Or(p.Reason, "rotate-tokens"))
	if err != nil {
		return nil, err
	}
	results := outcomeResults(outcome)
	if len(outcome.Queued) > 0 {
		results["queued"] = words.List(outcome.Queued, words.InResult)
	}
	if len(outcome.Quarantined) > 0 {
		results["quarantined"] = words.List(outcome.Quarantined, words.InResult)
	}
	if outcome.Members {
		results["note"] = "A joined node renews its tokens when its timer next runs."
	}
	advise(u, d.Last, selector, results)
	if p.DryRun {
		return results, nil
	}
	return results, Commit(u)
}

type revokeParams struct {
	Unit        string `json:"unit"`
	Application string `json:"application"`
	TokenID     string `json:"token-id"`
	Node        string `json:"node"`
	JoinedWith  string `json:"joined-with"`
	All         bool   `json:"all"`
	Reissue     bool   `json:"reissue"`
	Reason      string `json:"reason"`
	DryRun      bool   `json:"dry-run"`
}

func (f Feature) revokeTokens(u *reactive.Unit, p revokeParams) (reactive.Results, error) {
	selector := identity.Selector{
		Unit: p.Unit, Application: p.Application, Node: p.Node, All: p.All,
		TokenID: strings.TrimSpace(p.TokenID), JoinedWith: strings.TrimSpace(p.JoinedWith),
	}
	if !selector.Single() {
		return nil, errors.New("give exactly one of unit=<app/n>, application=<app>, node=<name>, token-id=<id>, joined-with=<id> and all=true")
	}
	// To refuse a reason that holds a token would hold up the revocation.
	reason := maskOf(u).HideTyped(p.Reason)
	if err := checkReasonLength(reason); err != nil {
		return nil, err
	}
	r, err := f.Revoke(u)
	if err != nil {
		return nil, err
	}
	outcome, err := r.Revoke(selector, p.Reissue, cmp.Or(reason, "revoke-tokens"))
	if err != nil {
		return nil, cmp.Or(RefuseTokens(u, r.Last), err)
	}
	if p.All {
		outcome.Tokens += r.endUnadopted(u)
	}
	results := outcomeResults(outcome)
	results["note"] = revocationLimits + " " + blockedWorkers
	if reason != p.Reason {
		results["note"] += " The reason holds a token, which Juju now keeps with this action: make sure that it is revoked."
	}
	if outcome.Members && !p.All && p.Application == "" && p.JoinedWith == "" {
		results["note"] += " The machine still has its join token, and can join again while that works. To end it too, give joined-with=<its id>."
	}
	if len(outcome.Spared) > 0 {
		results["note"] += " The unit's other tokens still work, and no longer rotate: " + words.List(outcome.Spared, words.InResult) + "."
	}
	if len(outcome.Borrowers) > 0 {
		results["note"] += " The shared tokens of the stock charm, which " + words.List(outcome.Borrowers, words.InStatus) +
			" also held, still work: revoke them by token-id."
	}
	applied := true
	if !p.DryRun {
		if applied, err = r.Commit(u); err != nil {
			return nil, err
		}
	}
	results["pending"] = r.Pending(u, applied)
	advise(u, r.Last, selector, results)
	return results, nil
}

func outcomeResults(o identity.Outcome) reactive.Results {
	return reactive.Results{"count": strconv.Itoa(o.Tokens), "units": words.List(o.Holders, words.InResult)}
}
