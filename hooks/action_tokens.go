package hooks

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

const (
	// maxResultNames keeps a list of names inside the limit on one result.
	maxResultNames = 300
	maxReason      = 200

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

var rotateTokens = reactive.NewAction("rotate-tokens", func(u *reactive.Unit, p rotateParams) (reactive.Results, error) {
	selector := identity.Selector{Unit: p.Unit, Application: p.Application, All: p.All}
	if !selector.Single() {
		return nil, errors.New("give exactly one of unit=<app/n>, application=<app> and all=true")
	}
	l, err := editLedger(u)
	if err != nil {
		return nil, err
	}
	outcome, err := l.Rotate(selector)
	if err != nil {
		return nil, err
	}
	results := outcomeResults(outcome)
	if len(outcome.Queued) > 0 {
		results["queued"] = identity.Some(outcome.Queued, maxResultNames)
	}
	if p.DryRun {
		return results, nil
	}
	return results, commitEdit(u)
})

type revokeParams struct {
	Unit        string `json:"unit"`
	Application string `json:"application"`
	TokenID     string `json:"token-id"`
	All         bool   `json:"all"`
	Reissue     bool   `json:"reissue"`
	Reason      string `json:"reason"`
	DryRun      bool   `json:"dry-run"`
}

var revokeTokens = reactive.NewAction("revoke-tokens", func(u *reactive.Unit, p revokeParams) (reactive.Results, error) {
	selector := identity.Selector{Unit: p.Unit, Application: p.Application, TokenID: strings.TrimSpace(p.TokenID), All: p.All}
	if !selector.Single() {
		return nil, errors.New("give exactly one of unit=<app/n>, application=<app>, token-id=<id> and all=true")
	}
	if err := checkReason(p.Reason); err != nil {
		return nil, err
	}
	l, err := editLedger(u)
	if err != nil {
		return nil, err
	}
	outcome, err := l.Revoke(selector, p.Reissue, cmp.Or(p.Reason, "revoke-tokens"))
	if err != nil {
		return nil, err
	}
	results := outcomeResults(outcome)
	results["note"] = revocationLimits
	if len(outcome.Borrowers) > 0 {
		results["note"] += " The shared tokens of the stock charm, which " + identity.Some(outcome.Borrowers, fewNames) +
			" also held, still work: revoke them by token-id."
	}
	if !p.DryRun {
		if err := commitEdit(u); err != nil {
			return nil, err
		}
	}
	pending := slices.DeleteFunc(l.ControlPlane(), func(unit string) bool { return unit == u.Env.Unit && !l.stillServed })
	results["pending"] = strings.Join(pending, ", ")
	return results, nil
})

func outcomeResults(o identity.Outcome) reactive.Results {
	return reactive.Results{"count": strconv.Itoa(o.Tokens), "units": identity.Some(o.Holders, maxResultNames)}
}

// checkReason keeps the audit trail short, and tokens out of it.
func checkReason(reason string) error {
	switch {
	case len(reason) > maxReason:
		return errors.Errorf("reason is over the limit of %d bytes; shorten it", maxReason)
	case strings.Contains(reason, "muster_"):
		return errors.New("reason seems to hold a token; name the token by its id")
	}
	return nil
}
