package ledger

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/words"
)

const (
	maxReason = 200

	revocationLimits = "Each API server refuses the tokens within 15 s of its unit's next hook. " +
		"That does not end a request that is open, such as a watch, exec or port-forward, " +
		"nor undo what the bearer made, such as service-account tokens, certificates and role bindings."
)

type rotateParams struct {
	Unit        string `json:"unit"`
	Application string `json:"application"`
	All         bool   `json:"all"`
	DryRun      bool   `json:"dry-run"`
}

func rotateTokens(u *reactive.Unit, p rotateParams) (reactive.Results, error) {
	selector := identity.Selector{Unit: p.Unit, Application: p.Application, All: p.All}
	if !selector.Single() {
		return nil, errors.New("give exactly one of unit=<app/n>, application=<app> and all=true")
	}
	d, err := Edit(u)
	if err != nil {
		return nil, err
	}
	outcome, err := d.Rotate(selector)
	if err != nil {
		return nil, err
	}
	results := outcomeResults(outcome)
	if len(outcome.Queued) > 0 {
		results["queued"] = words.List(outcome.Queued, words.InResult)
	}
	if p.DryRun {
		return results, nil
	}
	return results, Commit(u)
}

type revokeParams struct {
	Unit        string `json:"unit"`
	Application string `json:"application"`
	TokenID     string `json:"token-id"`
	All         bool   `json:"all"`
	Reissue     bool   `json:"reissue"`
	Reason      string `json:"reason"`
	DryRun      bool   `json:"dry-run"`
}

func revokeTokens(u *reactive.Unit, p revokeParams) (reactive.Results, error) {
	selector := identity.Selector{Unit: p.Unit, Application: p.Application, TokenID: strings.TrimSpace(p.TokenID), All: p.All}
	if !selector.Single() {
		return nil, errors.New("give exactly one of unit=<app/n>, application=<app>, token-id=<id> and all=true")
	}
	if err := CheckReason(p.Reason); err != nil {
		return nil, err
	}
	d, err := Edit(u)
	if err != nil {
		return nil, err
	}
	outcome, err := d.Revoke(selector, p.Reissue, cmp.Or(p.Reason, "revoke-tokens"))
	if err != nil {
		return nil, err
	}
	results := outcomeResults(outcome)
	results["note"] = revocationLimits
	if len(outcome.Borrowers) > 0 {
		results["note"] += " The shared tokens of the stock charm, which " + words.List(outcome.Borrowers, words.InStatus) +
			" also held, still work: revoke them by token-id."
	}
	if !p.DryRun {
		if err := Commit(u); err != nil {
			return nil, err
		}
	}
	pending := slices.DeleteFunc(d.ControlPlane(), func(unit string) bool { return unit == u.Env.Unit && !d.stillServed })
	results["pending"] = strings.Join(pending, ", ")
	return results, nil
}

func outcomeResults(o identity.Outcome) reactive.Results {
	return reactive.Results{"count": strconv.Itoa(o.Tokens), "units": words.List(o.Holders, words.InResult)}
}

// CheckReason keeps the audit trail short, and tokens out of it.
func CheckReason(reason string) error {
	switch {
	case len(reason) > maxReason:
		return errors.Errorf("reason is over the limit of %d bytes; shorten it", maxReason)
	case strings.Contains(reason, "muster_"):
		return errors.New("reason seems to hold a token; name the token by its id")
	}
	return nil
}
