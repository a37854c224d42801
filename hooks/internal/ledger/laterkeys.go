package ledger

import "github.com/muster-charm/muster/lib/keyring"

// A restore can leave the leader with older keys than another unit has. That
// unit goes on with its own, and hands them to the leader.

// laterKeys is the part of a unit's Report that does so.
type laterKeys struct {
	// KeySeen is the serial of the ledger's own key that the unit has seen, if
	// Juju's may be older. Whoever holds a retired key could then read Sealed, so
	// that waits until the leader has drawn a new key.
	KeySeen uint64 `json:"key-seen,omitempty"`
	// Sealed are the other purposes' sets that the ledger lacks.
	Sealed []byte `json:"later-keys,omitempty"`
}

func (o Opened) laterKeys() (later laterKeys, err error) {
	ahead := o.Before.Keys.Ahead(o.Ledger.Keys)
	if _, stale := ahead[keyring.Ledger]; stale || o.rolledBack {
		later.KeySeen = o.Before.Keys[keyring.Ledger].Serial
	} else if len(ahead) > 0 {
		later.Sealed, err = ahead.Seal(o.key)
	}
	return later, err
}

func (d *Draft) takeLaterKeys(later laterKeys) {
	d.keySeen = max(d.keySeen, later.KeySeen)
	if later.Sealed != nil {
		d.keysAhead = d.keysAhead.Merge(keyring.Open(later.Sealed, d.key))
	}
}

// LacksKeys reports whether some unit has later keys than the draft.
func (d *Draft) LacksKeys() bool {
	return d.keySeen > d.Keys[keyring.Ledger].Serial || len(d.keysAhead.Ahead(d.Keys)) > 0
}

func (d *Draft) recoverKeys() {
	for _, purpose := range keyring.Names() {
		if d.HasKeyring() && purpose != keyring.Ledger {
			d.SetKeys(purpose, d.keysAhead[purpose])
		}
	}
}
