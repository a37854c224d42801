package takeover

import (
	"fmt"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/words"
)

func summariseTakeover(u *reactive.Unit) error {
	l, err := ledger.Served(u)
	if err != nil && mark.Exists(u.Host) {
		u.Warn("the stock charm's tokens work on until the leader has taken over")
	}
	if err != nil || !l.TookOver || l.Takeover.Leaving != 0 {
		return reactive.FatalOnly(err)
	}
	if l.Takeover.Open() {
		p, err := progressOf(u, l)
		if err != nil {
			return err
		}
		if len(p.stock) > 0 {
			u.Warn("still on the stock charm: %s", words.List(p.stock, words.InStatus))
		}
	}
	warnOfStockTokens(u, l)
	return nil
}

func warnOfStockTokens(u *reactive.Unit, l *identity.Ledger) {
	var admins []string
	orphans, borrowers := 0, 0
	for r := range l.Records() {
		switch {
		case r.Origin() == identity.Orphaned:
			orphans++
		case r.Origin() == identity.Shared && r.IsAdmin():
			admins = append(admins, r.ID())
		}
	}
	for _, h := range l.Holders {
		if h.Borrows() {
			borrowers++
		}
	}
	if len(admins) > 0 {
		when := ""
		if borrowers > 0 {
			when = fmt.Sprintf("once %s been rotated, ", words.Count(borrowers, "more unit has", "more units have"))
		}
		u.Warn("%s: %sjuju run %s/leader revoke-tokens token-id=%s",
			words.Count(len(admins), "shared admin token still works", "shared admin tokens still work"), when, u.Env.Application(), admins[0])
	}
	if orphans > 0 {
		u.Warn("%s (list-identities role=user)", words.Count(orphans, "orphaned token", "orphaned tokens"))
	}
}
