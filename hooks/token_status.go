package hooks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

// fewNames is how many names a status lists before it counts the rest.
const fewNames = 3

var summariseTokens = reactive.Handler{
	Name: "summarise-tokens",
	When: []reactive.Condition{serving.Known, laggingPeers.Known},
	Run: func(u *reactive.Unit) error {
		s, _ := serving.Of(u)
		u.Summarise(summary(s.ledger, u.Env.Application()))
		if lagging, _ := laggingPeers.Of(u); len(lagging) > 0 {
			u.Warn("lagging, which holds up rotation: %s", identity.Some(lagging, fewNames))
		}
		warnOfHolders(u, s.ledger)
		warnOfOverdue(u, s.ledger)
		return nil
	},
}

func summary(ledger *identity.Ledger, application string) string {
	workers, applications := 0, map[string]bool{}
	for _, h := range ledger.Holders {
		if _, isNode := h.Node(); isNode && h.Kind == identity.Requirer && h.Served() {
			workers++
			applications[h.Application()] = true
		}
	}
	if workers == 0 {
		return fmt.Sprintf("Serving no workers yet: juju integrate %s:kube-control <worker application>", application)
	}
	return fmt.Sprintf("Serving %s in %s", counted(workers, "worker", "workers"), counted(len(applications), "application", "applications"))
}

func warnOfHolders(u *reactive.Unit, ledger *identity.Ledger) {
	var refused, suspended []string
	for _, h := range ledger.Holders {
		if h.Refusal != "" {
			refused = append(refused, fmt.Sprintf("refused %s: %s", h.Name, h.Refusal))
		}
		if h.Suspended {
			suspended = append(suspended, h.Name)
		}
	}
	if len(refused) > fewNames {
		refused = append(refused[:fewNames], fmt.Sprintf("refused %d more", len(refused)-fewNames))
	}
	if len(refused) > 0 {
		u.Warn("%s", strings.Join(refused, "; "))
	}
	if len(suspended) > 0 {
		u.Warn("without tokens until rotate-tokens names them: %s", identity.Some(slices.Compact(suspended), fewNames))
	}
}

func warnOfOverdue(u *reactive.Unit, ledger *identity.Ledger) {
	var overdue []string
	now := u.Now()
	for r := range ledger.Records() {
		if r.StateAt(now) == identity.Overdue {
			overdue = append(overdue, r.Holder.Name)
		}
	}
	if len(overdue) > 0 {
		u.Warn("overdue tokens: %s (list-identities state=overdue)", identity.Some(slices.Compact(overdue), fewNames))
	}
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
