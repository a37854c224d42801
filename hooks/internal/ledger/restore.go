package ledger

import (
	"slices"
	"time"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

// rolledBackKey is in the application databag, where no stock charm reads it.
const rolledBackKey = "muster-rolled-back"

func noticeRollback(u *reactive.Unit, o Opened) {
	if o.rolledBack {
		u.Notice("Juju's data was rolled back: its ledger was older than generation %d, which this unit kept serving, so no revoked token came back",
			o.Ledger.Generation)
	}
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
