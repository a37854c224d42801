package hooks

import (
	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

// ledgerKey is where the peers' application databag holds the sealed ledger.
const ledgerKey = "muster-ledger"

var errNoLedger = reactive.Waiting("waiting for the leader to share the cluster's tokens")

// opened is the newest committed ledger that this unit knows of.
type opened struct {
	// ledger is as the leader sealed it.
	ledger *identity.Ledger
	sealed string
	key    []byte
	// before is what this unit served when the hook began.
	before ledgerCopy
	// dead are the ids in ledger that this unit has seen revoked.
	dead []string
	// rolledBack says that Juju's ledger is older, so ledger is the unit's own copy.
	rolledBack bool
}

// alive returns the ledger less what this unit knows to be dead.
func (o opened) alive() *identity.Ledger { return o.ledger.Without(o.dead, o.before.Revoked) }

// openedLedger compares the ledger in Juju with the copy on disk. It writes nothing.
var openedLedger = reactive.NewFact(func(u *reactive.Unit) (opened, error) {
	bag, err := sharedBag.Of(u)
	if err != nil {
		return opened{}, err
	}
	o := opened{sealed: bag[ledgerKey]}
	o.before, err = loadLedgerCopy(u)
	switch {
	case errors.Is(err, errCopyDamaged) && o.sealed != "":
	case err != nil:
		return opened{}, reactive.Blocked("cannot find a ledger: Juju has none and %v; restore that file from another unit or a backup", err)
	case o.sealed == "" && o.before.Sealed == "":
		return opened{}, errNoLedger
	}

	if o.sealed != "" {
		if o.ledger, o.key, err = openShared(u, o.sealed, o.before.Key); err != nil {
			return opened{}, err
		}
	}
	switch {
	case o.before.Sealed == "" || o.before.Sealed == o.sealed:
	case o.ledger != nil && o.ledger.Lineage != o.before.Lineage:
		return opened{}, reactive.Blocked(
			"cannot use Juju's ledger: it is another cluster's than this unit has served; to follow it anyway, delete %s", ledgerCopyFile)
	case o.ledger == nil || o.ledger.Generation <= o.before.Generation:
		o.sealed, o.key, o.rolledBack = o.before.Sealed, o.before.Key, true
		if o.ledger, err = identity.Open(o.sealed, o.key); err != nil {
			return opened{}, reactive.Blocked("cannot open %s, which is newer than Juju's ledger: %v; restore it from another unit", ledgerCopyFile, err)
		}
	}
	o.dead = o.before.Dead(o.ledger)
	return o, nil
})

// openShared opens Juju's ledger with the key on disk, or else the one in Juju's secret.
func openShared(u *reactive.Unit, sealed string, key []byte) (*identity.Ledger, []byte, error) {
	ledger, err := identity.Open(sealed, key)
	if errors.Is(err, identity.ErrUnreadable) {
		if key, err = sharedKey(u); err != nil {
			return nil, nil, err
		}
		ledger, err = identity.Open(sealed, key)
	}
	switch {
	case errors.Is(err, identity.ErrNewerFormat):
		return nil, nil, reactive.Blocked("cannot open the ledger: %v; refresh the charm to that release. This unit keeps serving its last tokens", err)
	case err != nil:
		id, _ := peerRelation.Of(u) // The ledger came from there.
		return nil, nil, reactive.Blocked(
			"cannot open the ledger: %v. This unit keeps serving its last tokens. To restore the leader's copy: juju exec -u %s/leader -- relation-set -r %s --app %s=",
			err, u.Env.Application(), id, ledgerKey)
	}
	return ledger, key, nil
}
