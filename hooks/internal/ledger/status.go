package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/words"
)

func summarise(u *reactive.Unit, l *identity.Ledger, lagging []string) error {
	u.Summarise(summary(l, u.Env.Application()))
	if len(lagging) > 0 {
		u.Warn("lagging, which holds up rotation: %s", words.List(lagging, words.InStatus))
	}
	warnOfHolders(u, l)
	warnOfWaiting(u, l)
	warnOfOverdue(u, l)
	return nil
}

func summary(l *identity.Ledger, application string) string {
	workers, applications := 0, map[string]bool{}
	for _, h := range l.Holders {
		if _, isNode := h.Node(); isNode && h.Kind == identity.Requirer && h.Served() {
			workers++
			applications[h.Application()] = true
		}
	}
	joined := ""
	if pools := len(l.Joining.Pools); pools > 0 {
		joined = fmt.Sprintf("%s in %s", words.Count(len(l.Joining.Roll.Listed), "joined node", "joined nodes"), words.Count(pools, "pool", "pools"))
		if workers == 0 {
			return "Serving " + joined
		}
		joined = ", and " + joined
	}
	if workers == 0 {
		return fmt.Sprintf("Serving no workers yet: juju integrate %s:kube-control <worker application>", application)
	}
	return fmt.Sprintf("Serving %s in %s%s", words.Count(workers, "worker", "workers"), words.Count(len(applications), "application", "applications"), joined)
}

func warnOfHolders(u *reactive.Unit, l *identity.Ledger) {
	var refused []string
	for _, h := range l.Holders {
		if h.Refusal != "" {
			refused = append(refused, fmt.Sprintf("refused %s: %s", h.Name, h.Refusal))
		}
	}
	if len(refused) > words.InStatus {
		refused = append(refused[:words.InStatus], fmt.Sprintf("refused %d more", len(refused)-words.InStatus))
	}
	if len(refused) > 0 {
		u.Warn("%s", strings.Join(refused, "; "))
	}
	if quarantined := l.Quarantined(); len(quarantined) > 0 {
		u.Warn("quarantined, and given no new tokens until rotate-tokens names them: %s", words.List(quarantined, words.InStatus))
	}
}

// warnOfWaiting names the units whose first tokens, or whose new request, have to wait.
func warnOfWaiting(u *reactive.Unit, l *identity.Ledger) {
	warn := func(format string, waits func(*identity.Holder) bool) {
		var units []string
		for _, h := range l.Holders {
			if waits(h) {
				units = append(units, h.Name)
			}
		}
		if len(units) > 0 {
			u.Warn(format, words.List(slices.Compact(units), words.InStatus))
		}
	}
	warn("no tokens for %s until the API server is up, with Muster's admission rules and role bindings",
		func(h *identity.Holder) bool { return h.Unadmitted })
	warn("no new tokens for %s until the options token-delivery, token-expiry and pools are valid",
		func(h *identity.Holder) bool { return l.Settings.NoDelivery && h.Kind.Published() })
	warn("a changed request of %s, such as a rename, waits for an update-status to confirm it",
		func(h *identity.Holder) bool { return h.Unconfirmed && !h.Restored })
	warn("a restore may have put back the former name that %s asks for; if the rename is meant, run rotate-tokens unit=<unit>",
		func(h *identity.Holder) bool { return h.Unconfirmed && h.Restored })
}

func warnOfOverdue(u *reactive.Unit, l *identity.Ledger) {
	var overdue []string
	now := u.Now()
	for r := range l.Records() {
		if r.StateAt(now) == identity.Overdue {
			overdue = append(overdue, r.Holder.Name)
		}
	}
	if len(overdue) > 0 {
		u.Warn("overdue tokens: %s (list-identities state=overdue)", words.List(slices.Compact(overdue), words.InStatus))
	}
}
