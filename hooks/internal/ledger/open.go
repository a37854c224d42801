package ledger

import (
	"cmp"
	"io/fs"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/recovery"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/token"
)

// ledgerKey is where the peers' application databag holds the sealed ledger.
const ledgerKey = "muster-ledger"

// ErrNone says that no ledger has reached this unit yet.
var ErrNone = reactive.Waiting("waiting for the leader to share the cluster's tokens")

// Copy is the last committed ledger that a unit served. It outlives a restore
// of Juju's data, and is all that a backup needs.
type Copy struct {
	identity.Memory
	Key    []byte `json:"key"`
	Sealed string `json:"sealed"`
	// Keys are the latest that the unit has seen of each purpose.
	Keys keyring.Ring `json:"keys,omitempty"`
	// File is the digest of the token file that showed this ledger and nothing
	// else. A file that still has it need not be searched for edits.
	File []byte `json:"file,omitempty"`
}

// OwnCopy is where this unit keeps its Copy.
var OwnCopy = state.Named[Copy]("ledger.json")

// Opened is the newest committed ledger that this unit knows of.
type Opened struct {
	// Ledger is as the leader sealed it.
	Ledger *identity.Ledger
	// Before is what this unit served when the hook began.
	Before Copy

	sealed string
	// key opens sealed, and keyInJuju the ledger that Juju has.
	key, keyInJuju keyring.Secret
	// dead are the ids in Ledger that this unit has seen revoked.
	dead []string
	// revoked are the hashes that it knows, and quarantined the units that it
	// knows to be so though Juju's ledger may not.
	revoked     []token.Hash
	quarantined []string
	// listed says that its revocation files hold something.
	listed bool
	// rolledBack says that Juju's ledger is older, so Ledger is the unit's own copy.
	rolledBack bool
}

// Alive returns the ledger less what this unit knows to be dead.
func (o Opened) Alive() *identity.Ledger {
	return o.Ledger.Without(o.dead, o.revoked).WithRevocations(o.Before.Joining)
}

// joining is what this unit knows of joined nodes, and Juju's ledger may not.
func (o Opened) joining() identity.Joining {
	if o.rolledBack {
		return o.Alive().Joining
	}
	return o.Before.Joining.MissedBy(o.Ledger)
}

func (o Opened) draft(u *reactive.Unit) *Draft {
	d := o.Ledger.Without(nil, o.revoked).Edit(u.Now(), u.Rand)
	if foreign := o.Ledger.Model != u.Env.ModelUUID || o.Ledger.Holder(OwnKey(u)) == nil; o.rolledBack && foreign {
		d.FromBackup()
	}
	return &Draft{Draft: d, Last: o.Ledger, key: o.key, keyInJuju: o.keyInJuju}
}

// Open compares the ledger in Juju with the copy on disk.
var Open = reactive.Fact(func(u *reactive.Unit) (Opened, error) {
	bag, err := model.SharedBag(u)
	if err != nil {
		return Opened{}, err
	}
	o := Opened{sealed: bag[ledgerKey]}
	onDisk := o.readDisk(u.Host)
	inJuju, fault := o.readJuju(u)
	if reactive.Fatal(fault) {
		return Opened{}, fault
	}

	switch recovery.Choose(inJuju, onDisk) {
	case recovery.NoLedger:
		return Opened{}, ErrNone
	case recovery.Lost:
		return Opened{}, reactive.Blocked("cannot find a ledger: Juju has none and %s is damaged; restore that file from another unit or a backup", OwnCopy.Path)
	case recovery.JujuDamaged:
		return Opened{}, cannotOpen(u, fault)
	case recovery.OtherCluster:
		return Opened{}, otherCluster(u, o.Ledger)
	case recovery.UseDisk:
		o.sealed, o.key, o.rolledBack = o.Before.Sealed, o.Before.Key, true
		if o.Ledger, err = identity.Open(o.sealed, o.key); err != nil {
			return Opened{}, reactive.Blocked("cannot open %s, which is newer than Juju's ledger: %v; restore it from another unit", OwnCopy.Path, err)
		}
	}
	ids, hashes := listedRevoked(u.Host)
	o.dead, o.revoked, o.listed = o.Before.Dead(o.Ledger, ids...), slices.Concat(o.Before.Revoked, hashes), len(ids)+len(hashes) > 0
	if o.quarantined = o.Before.MissedQuarantines(o.Ledger, o.dead); o.rolledBack {
		o.quarantined = slices.Concat(o.quarantined, o.Ledger.Quarantined(), o.Ledger.Barred)
	}
	return o, nil
})

func (o *Opened) readDisk(h *host.Host) recovery.Copy {
	c, err := OwnCopy.Load(h)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return recovery.Copy{}
	case err != nil || c.Sealed == "":
		return recovery.Copy{Condition: recovery.Damaged}
	}
	o.Before = c
	return recovery.Copy{Condition: recovery.Whole, Lineage: c.Lineage, Generation: c.Generation, Sealed: c.Sealed}
}

// readJuju opens Juju's ledger with the key on disk, or else one of those that may follow it.
func (o *Opened) readJuju(u *reactive.Unit) (_ recovery.Copy, err error) {
	if o.sealed == "" {
		return recovery.Copy{}, nil
	}
	o.key = o.Before.Key
	if o.Ledger, err = identity.Open(o.sealed, o.key); errors.Is(err, identity.ErrUnreadable) {
		var unfound error
		o.key, unfound = findKey(u, func(key keyring.Secret) bool {
			o.Ledger, err = identity.Open(o.sealed, key)
			return err == nil
		})
		err = cmp.Or(unfound, err)
	}
	if err != nil {
		return recovery.Copy{Condition: recovery.Damaged}, err
	}
	o.keyInJuju = o.key
	return recovery.Copy{Condition: recovery.Whole, Lineage: o.Ledger.Lineage, Generation: o.Ledger.Generation, Sealed: o.sealed}, nil
}

func cannotOpen(u *reactive.Unit, cause error) error {
	if errors.Is(cause, identity.ErrNewerFormat) {
		return reactive.Blocked("cannot open the ledger: %v; refresh the charm to that release. This unit keeps serving its last tokens", cause)
	}
	peers, err := model.PeerRelation(u)
	return cmp.Or(err, reactive.Blocked(
		"cannot open the ledger: %v. This unit keeps serving its last tokens. To restore the leader's copy: %s",
		cause, clearLedgerCommand(u, peers)))
}
