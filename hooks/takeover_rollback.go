package hooks

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/stock"
)

type rollbackParams struct {
	Cancel bool `json:"cancel"`
}

// prepareRollback records the intent in the ledger. So every unit follows it,
// the API servers change over in turn, and no later hook undoes it.
var prepareRollback = reactive.NewAction("prepare-rollback", func(u *reactive.Unit, p rollbackParams) (reactive.Results, error) {
	if err := openedLedger.Known(u); errors.Is(err, errNoLedger) {
		return reactive.Results{"note": "Muster has changed no token and no service here, so there is nothing to prepare."}, nil
	}
	l, err := editLedger(u)
	if err != nil {
		return nil, err
	}
	results := reactive.Results{"note": "The cluster stays with Muster."}
	if !p.Cancel {
		if results, err = endWhatStockWouldRevive(u, l); err != nil {
			return nil, err
		}
	}
	l.Leave(!p.Cancel)
	if err := commitEdit(u); err != nil {
		return nil, err
	}
	return results, reactive.Dispatch(u, keepStockPeerKeys)
})

// endWhatStockWouldRevive looks at every Secret again, since a restore of etcd
// can have brought one back.
func endWhatStockWouldRevive(u *reactive.Unit, l *leading) (reactive.Results, error) {
	client, err := api.Of(u)
	if err != nil {
		return nil, errors.Annotate(err, "cannot delete the Secrets of revoked tokens")
	}
	secrets, err := client.Secrets(u.Context(), kube.SystemNamespace)
	if err != nil {
		return nil, err
	}
	expired := l.DropExpired()
	dead, _ := stock.DeadSecrets(secrets, l.Revoked, false)
	// The stock charm neither lists nor deletes a deposit, but accepts it. So a
	// row becomes the only home of its token again.
	spent := stock.SpentDeposits(secrets, l.last.Screen())
	// A deposit whose token was dropped just now is in both lists.
	names := slices.Compact(slices.Sorted(slices.Values(append(dead, spent...))))
	if err := deleteSystemSecrets(u, client, names); err != nil {
		return nil, err
	}
	results := reactive.Results{
		"deleted-secrets": strconv.Itoa(len(names)),
		"expired-tokens":  strconv.Itoa(expired),
		"note":            "Refresh once the status of every unit says that it is ready for the stock charm.",
	}
	var expiring []string
	for r := range l.Records() {
		if r.Holder.Kind == identity.Person && !r.Expires().IsZero() {
			expiring = append(expiring, r.ID())
		}
	}
	if len(expiring) > 0 {
		results["warning"] = "The stock charm ignores expiry. Revoke these tokens first, or they never end: " + identity.Some(expiring, maxResultNames)
	}
	return results, nil
}

// leavingForStock reports whether prepare-rollback is in force.
func leavingForStock(u *reactive.Unit) bool {
	o, err := openedLedger.Of(u)
	return err == nil && o.ledger.Takeover.Leaving != 0
}

// backFromStock reports whether the stock charm has run on this unit since
// prepare-rollback. It needs a ledger.
func backFromStock(u *reactive.Unit) bool {
	o, _ := openedLedger.Of(u)
	return u.Host.Exists(takeoverFile) && (ownTakeover(u) != neverServed || !o.ledger.Takeover.Open())
}

var summariseRollback = reactive.Handler{
	Name: "summarise-rollback",
	Run: func(u *reactive.Unit) error {
		if !leavingForStock(u) || backFromStock(u) {
			return nil
		}
		manager, err := services.Of(u)
		if err != nil {
			return err
		}
		cancel := fmt.Sprintf("to stay: juju run %s/leader prepare-rollback cancel=true", u.Env.Application())
		if name, own := manager.OutsideSnaps(); own {
			return reactive.Waiting("handing %s back to its snap (%s)", name, cancel)
		}
		// The stock webhook takes whatever token is in that kubeconfig for the administrator's.
		if tokens, err := ownTokens.Of(u); err != nil || stock.AdminToken(u.Host) != tokens[identity.Admin] {
			return err
		}
		if ledger, _ := servedLedger.Of(u); isLeader(u) == nil && !swept(u, ledger) {
			return nil // deleteDeadSecrets says why.
		}
		u.Warn("ready for the stock charm (%s)", cancel)
		return nil
	},
}
