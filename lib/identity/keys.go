package identity

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/muster-charm/muster/lib/keyring"
)

// What can happen to a key. Such an event's Holder is the key's purpose, and it mentions the key.
const (
	KeyQueued   Action = "key-queued"
	KeyStaged   Action = "key-staged"
	KeyPromoted Action = "key-promoted"
	KeyRetired  Action = "key-retired"
)

// HasKeyring reports whether the ledger holds its keys by purpose. It does once
// no control-plane unit runs a release that knows only format 1.
func (l *Ledger) HasKeyring() bool { return len(l.Keys) > 0 }

// Keyring returns the ledger's keys, given the one that it is sealed under.
func (l *Ledger) Keyring(sealing keyring.Secret) keyring.Ring {
	if l.HasKeyring() {
		return l.Keys
	}
	return keyring.Inherit(l.ServiceAccountKey, sealing)
}

// KeepKeys gives every purpose a first key, as soon as the format allows. A
// ledger that has been served keeps the keys that it stood for.
func (d *Draft) KeepKeys(sealing keyring.Secret) {
	if d.format < Format {
		return
	}
	if !d.HasKeyring() && d.committed > 0 {
		d.Keys = d.Keyring(sealing)
		for purpose, s := range d.Keys {
			s.Keys[0].Created = d.now
			d.Keys[purpose] = s
		}
		d.changed = true
	}
	for _, purpose := range keyring.Names() {
		if _, has := d.Keys[purpose]; has {
			continue
		}
		secret := sealing
		if purpose == keyring.ServiceAccount {
			secret = d.ServiceAccountKey
		} else if purpose != keyring.Ledger {
			secret = d.DrawSecret()
		}
		d.SetKeys(purpose, keyring.Start(purpose.NewKey(secret, d.now)))
	}
	d.ServiceAccountKey = nil
}

// Now is the time at which the draft is made.
func (d *Draft) Now() time.Time { return d.now }

// DrawSecret returns a secret that follows from no other.
func (d *Draft) DrawSecret() keyring.Secret {
	secret := make(keyring.Secret, keyring.SecretSize)
	_, err := io.ReadFull(d.random, secret)
	d.fail(err)
	return secret
}

// SetKeys takes in a purpose's set if it has come further, and records the step.
func (d *Draft) SetKeys(purpose keyring.Name, s keyring.Set) {
	old := d.Keys[purpose]
	if s.Serial <= old.Serial {
		return
	}
	d.Keys, d.changed = d.Keys.With(purpose, s), true
	if s.Rotation.Step == old.Rotation.Step && s.Revision() == old.Revision() {
		return
	}
	record := func(action Action, keys ...keyring.Key) {
		for _, key := range keys {
			d.RecordKey(action, string(purpose), key.ID, cmp.Or(s.Rotation.Reason, "rotate-keys"))
		}
	}
	switch s.Rotation.Step {
	case keyring.Queue:
		record(KeyQueued, s.Active())
	case keyring.Stage:
		staged, _ := s.Find(keyring.Staged)
		record(KeyStaged, staged)
	case keyring.Promote:
		record(KeyPromoted, s.Active())
	case keyring.Retire:
		record(KeyRetired, slices.DeleteFunc(slices.Clone(old.Keys), func(k keyring.Key) bool {
			return k.ID == s.Active().ID || k.State == keyring.Retired && !s.Rotation.Urgent
		})...)
	}
}
