package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/words"
)

const blockedWorkers = "A worker takes no new tokens while its charm is blocked, waiting or in error, and its node is locked out until then. " +
	"Clear what juju status shows for it; it takes them in its next hook."

// HiddenTokens warns the leader of units that have led, and run no hook since.
// Their copy of the credentials competes with the leader's on every worker, and no
// other unit can delete it. It gives Skip if there are none.
func HiddenTokens(u *reactive.Unit) (string, error) {
	o, err := Open(u)
	if err != nil {
		return "", err
	}
	reports, err := Reports(u)
	if err != nil {
		return "", err
	}
	stale := slices.DeleteFunc(sets.Sorted(reports), func(unit string) bool {
		return reports[unit].Term == 0 || o.Ledger.Holder(identity.Key{Kind: identity.ControlPlane, Name: unit}) == nil
	})
	if len(stale) == 0 || !slices.ContainsFunc(o.Ledger.Holders, func(h *identity.Holder) bool { return h.Kind.Published() }) {
		return "", reactive.Skip
	}
	return fmt.Sprintf("the former leader %s still publishes its old creds, which can hide new tokens from workers; "+
		"start its Juju agent, or: juju remove-unit %s --force", words.List(stale, words.InStatus), strings.Join(stale, " ")), nil
}

// advise adds a warning to an action's results, if anything may keep it from
// having the effect that the operator expects on the holders that it selected.
func advise(u *reactive.Unit, l *identity.Ledger, s identity.Selector, results reactive.Results) {
	selected, _ := l.Select(s) // A unit that has only just asked is not in l yet.
	selected = slices.DeleteFunc(selected, func(h *identity.Holder) bool { return !h.Kind.Published() })
	if len(selected) == 0 {
		return
	}
	warnings := slices.Concat(claimants(u, l, selected), stalled(u, selected))
	// Advice that cannot be worked out must not fail a revocation.
	if hidden, err := HiddenTokens(u); err == nil {
		warnings = append(warnings, hidden)
	}
	if l.KeepClients && slices.ContainsFunc(selected, isNode) {
		warnings = append(warnings, "a new client token makes cilium restart on every node")
	}
	if len(warnings) > 0 {
		results["warning"] = strings.Join(warnings, "\n")
	}
}

func isNode(h *identity.Holder) bool {
	_, is := h.Node()
	return is
}

// claimants tells of the units that were refused a name, and read its holder's entry.
func claimants(u *reactive.Unit, l *identity.Ledger, selected []*identity.Holder) []string {
	var warnings []string
	for _, h := range selected {
		holder := l.Claimed(h)
		switch {
		case holder == nil:
			continue
		case l.InDatabag(holder):
			warnings = append(warnings, fmt.Sprintf("%[1]s asks on %[4]s for the name that %[2]s holds, so it runs on the tokens of %[2]s, and will take their successors. "+
				"Rename or remove %[1]s, then: juju run %[3]s/leader revoke-tokens unit=%[2]s", h.Name, holder.Name, u.Env.Application(), h.Kind))
		default:
			warnings = append(warnings, fmt.Sprintf("%[1]s asks on %[3]s for the name that %[2]s holds, and cannot read that unit's secret. "+
				"It gets no tokens there until it is renamed or %[2]s leaves", h.Name, holder.Name, h.Kind))
		}
		if len(warnings) == words.InError {
			break
		}
	}
	return warnings
}

// stalled names the workers whose charm stops before it reads its tokens.
func stalled(u *reactive.Unit, selected []*identity.Holder) []string {
	goal := model.GoalOf(u)
	var units []string
	for _, h := range selected {
		if state := goal.Relations[string(h.Kind)][h.Name].Status; h.Assigned != "" && (state == "blocked" || state == "error") {
			units = append(units, h.Name)
		}
	}
	if len(units) == 0 {
		return nil
	}
	units = slices.Compact(units)
	return []string{fmt.Sprintf("blocked or in error, and so deaf to new tokens: %s. Clear the cause that juju status %s shows",
		words.List(units, words.InResult), units[0])}
}
