package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

// rolledBackKey is in the application databag, where no stock charm reads it.
const rolledBackKey = "muster-rolled-back"

// noticeRollback cannot promise that nothing came back: this unit may have been
// down during a revocation, and its copy may be a backup that the operator put there.
func noticeRollback(u *reactive.Unit, o Opened) {
	if !o.rolledBack {
		return
	}
	found := "Juju's data was rolled back"
	if bag, _ := model.SharedBag(u); bag[ledgerKey] == "" { // Open has read it.
		found = "Juju had no ledger"
	}
	u.Notice("%s, so this unit served its own copy, last changed %s: a token revoked or a key retired after that may work again, so repeat any such change",
		found, o.Ledger.Changed.UTC().Format(time.RFC3339))
}

// otherCluster gives both ways out, since Muster cannot tell a backup that is
// being restored from a stray file. Either may be the last copy of its ledger.
func otherCluster(u *reactive.Unit, inJuju *identity.Ledger) error {
	peers, err := model.PeerRelation(u)
	return cmp.Or(err, reactive.Blocked(
		"cannot choose a ledger: %s is another cluster's than Juju's (%s). To stay with Juju's, move that file somewhere safe. "+
			"To restore from the file, put it on every unit, then: %s", OwnCopy.Path, inJuju.ClusterName, clearLedgerCommand(u, peers)))
}

// clearLedgerCommand has the leader share its own copy in place of Juju's.
func clearLedgerCommand(u *reactive.Unit, peers hooktool.RelationID) string {
	return fmt.Sprintf("juju exec -u %s/leader -- relation-set -r %s --app %s=", u.Env.Application(), peers, ledgerKey)
}

// wakeUnconfirmed gives a hook to the units whose requests a restore may have
// put back, in which they write them again. The restore itself may give them none.
func wakeUnconfirmed(u *reactive.Unit, d *Draft) error {
	if !d.JustRolledBack() {
		return nil
	}
	call := hooktool.Bag{rolledBackKey: d.RolledBack.Format(time.RFC3339)}
	return eachWorkerRelation(u, func(_ identity.Kind, id hooktool.RelationID) (err error) {
		if slices.ContainsFunc(d.Holders, func(h *identity.Holder) bool { return h.Unconfirmed && h.Relation == id.N }) {
			_, err = u.Juju.UpdateAppBag(id, call)
		}
		return err
	})
}
