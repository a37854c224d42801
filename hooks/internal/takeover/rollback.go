package takeover

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/stock"
	"github.com/muster-charm/muster/lib/words"
)

type rollbackParams struct {
	Cancel       bool `json:"cancel"`
	KeepExpiring bool `json:"keep-expiring"`
}

// prepareRollback records the intent in the ledger. So every unit follows it,
// the API servers change over in turn, and no later hook undoes it.
func (f Feature) prepareRollback(u *reactive.Unit, p rollbackParams) (reactive.Results, error) {
	if _, err := ledger.Open(u); errors.Is(err, ledger.ErrNone) {
		return reactive.Results{"note": "Muster has changed no token and no service here, so there is nothing to prepare."}, nil
	}
	d, err := ledger.Edit(u)
	if err != nil {
		return nil, err
	}
	results := reactive.Results{"note": "The cluster stays with Muster."}
	if !p.Cancel {
		if rotating := d.Keys.Rotating(); len(rotating) > 0 {
			return nil, errors.Errorf("cannot prepare a rollback while the %s key rotates: list-keys shows what that waits for", rotating[0])
		}
		if pools := d.Joining.Pools; len(pools) > 0 {
			return nil, errors.Errorf("cannot go back with pools of joined nodes, which the stock charm would lock out: drain %s, "+
				"run revoke-tokens application=<pool> reissue=false for each, and wait for an update-status", words.List(pools, words.InError))
		}
		if results, err = f.endWhatStockWouldRevive(u, d, p.KeepExpiring); err != nil {
			return nil, err
		}
	}
	d.Leave(!p.Cancel)
	return results, ledger.Commit(u)
}

// endWhatStockWouldRevive looks at every Secret again, since a restore of etcd
// can have brought one back.
func (f Feature) endWhatStockWouldRevive(u *reactive.Unit, d *ledger.Draft, keepExpiring bool) (reactive.Results, error) {
	client, err := f.API(u)
	if err != nil {
		return nil, errors.Annotate(err, "cannot delete the Secrets of revoked tokens")
	}
	secrets, err := client.Secrets(u.Context(), kube.SystemNamespace)
	if err != nil {
		return nil, err
	}
	expired := d.DropExpired()
	var ended []string
	if !keepExpiring {
		ended = d.DropExpiring()
	}
	dead, _ := stock.DeadSecrets(secrets, d.Revoked, false)
	// The stock charm neither lists nor deletes a deposit, but accepts it. So a
	// row becomes the only home of its token again.
	spent := stock.SpentDeposits(secrets, d.Last.Index())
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
	if len(ended) > 0 {
		results["ended-tokens"] = words.List(ended, words.InResult)
	}
	var expiring []string
	for r := range d.Records() {
		if r.Holder.Kind == identity.Person && !r.Expires().IsZero() {
			expiring = append(expiring, r.ID())
		}
	}
	if len(expiring) > 0 {
		results["warning"] = "The stock charm ignores expiry. Revoke these tokens first, or they never end: " + words.List(expiring, words.InResult)
	}
	return results, nil
}

func (f Feature) summariseRollback(u *reactive.Unit, o ledger.Opened, manager *service.Manager) error {
	u.RunAgain()
	if beenBack := mark.Exists(u.Host) && (mark.Get(u.Host) != neverServed || !o.Ledger.Takeover.Open()); beenBack {
		return nil
	}
	cancel := fmt.Sprintf("to stay: juju run %s/leader prepare-rollback cancel=true", u.Env.Application())
	if name, own := manager.OutsideSnaps(); own {
		return reactive.Waiting("handing %s back to its snap (%s)", name, cancel)
	}
	if err := f.Readable(u); err != nil {
		return fmt.Errorf("%w (%s)", err, cancel)
	}
	// The stock webhook takes whatever token is in that kubeconfig for the administrator's.
	if own, err := ledger.OwnTokens(u); err != nil || stock.AdminToken(u.Host) != own[identity.Admin] {
		return err
	}
	if model.IsLeader(u) == nil && !isSwept(u, o.Alive()) {
		return nil // deleteDeadSecrets says why.
	}
	u.Warn("ready for the stock charm (%s)", cancel)
	return nil
}
