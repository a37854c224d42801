package ledger

import (
	"bytes"
	"encoding/base64"
	"io"
	"maps"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/state"
)

// The key that the ledger is sealed under travels only in an application secret.
// In the ledger, each key would give away the next.
const keySecretLabel = "muster-ledger-key"

// keySecretFields hold the key of Juju's ledger, and then those that may follow it.
var keySecretFields = []string{"key", "second-key", "third-key"}

// stagedKey is on each unit before the ledger is sealed under it, so that a
// revocation never depends on Juju's secrets.
var stagedKey = state.Named[keyring.Secret]("staged-ledger-key.json")

// sharedKeys returns the usable keys in Juju's secret.
func sharedKeys(u *reactive.Unit) (keys []keyring.Secret, err error) {
	content, err := u.Juju.SecretByLabel(keySecretLabel)
	if errors.Is(err, errors.NotFound) {
		return nil, nil
	}
	for _, field := range keySecretFields {
		if key, err := base64.StdEncoding.DecodeString(content[field]); err == nil && len(key) == identity.KeySize {
			keys = append(keys, key)
		}
	}
	return keys, err
}

// findKey returns the first key that fits, or nil. It asks Juju only if this unit's disk has none.
func findKey(u *reactive.Unit, fits func(keyring.Secret) bool) (keyring.Secret, error) {
	if key := stagedKey.Get(u.Host); key != nil && fits(key) {
		return key, nil
	}
	shared, err := sharedKeys(u)
	if i := slices.IndexFunc(shared, fits); i >= 0 {
		return shared[i], err
	}
	return nil, err
}

// findStaged returns the secret of a set's staged key, or nil.
func findStaged(u *reactive.Unit, s keyring.Set) (keyring.Secret, error) {
	staged, found := s.Find(keyring.Staged)
	if !found {
		return nil, nil
	}
	return findKey(u, func(key keyring.Secret) bool { return key.ID(keyring.Ledger) == staged.ID })
}

// firstKey returns the key for a new ledger. Juju commits secrets before
// databags, so an earlier try may have left one.
func firstKey(u *reactive.Unit) (keyring.Secret, error) {
	if shared, err := sharedKeys(u); err != nil {
		return nil, err
	} else if len(shared) > 0 {
		return shared[0], nil
	}
	return drawKey(u)
}

func drawKey(u *reactive.Unit) (keyring.Secret, error) {
	key := make(keyring.Secret, identity.KeySize)
	_, err := io.ReadFull(u.Rand, key)
	return key, errors.Annotate(err, "cannot draw the ledger's key")
}

// shareKeys makes Juju's secret hold the draft's key, and next if that is not
// nil. It keeps the key of Juju's ledger too, since the hook may die between
// Juju's commit of secrets and that of databags.
func (d *Draft) shareKeys(u *reactive.Unit, next keyring.Secret) error {
	keys := slices.DeleteFunc([]keyring.Secret{d.keyInJuju, d.key, next}, func(key keyring.Secret) bool { return key == nil })
	want := secretContent(slices.CompactFunc(keys, func(a, b keyring.Secret) bool { return bytes.Equal(a, b) }))
	shared, err := sharedKeys(u)
	if err != nil || maps.Equal(secretContent(shared), want) {
		return err
	}
	_, err = u.Juju.PutSecret(keySecretLabel, want)
	return errors.Annotate(err, "cannot share the ledger's key")
}

func secretContent(keys []keyring.Secret) hooktool.Bag {
	content := hooktool.Bag{}
	for i, key := range keys {
		content[keySecretFields[i]] = base64.StdEncoding.EncodeToString(key)
	}
	return content
}

// keepKey keeps Juju's secret in step with the ledger, for the units to come.
// It draws the next key when a rotation needs one, or has lost it.
func (d *Draft) keepKey(u *reactive.Unit) error {
	s := d.Keys[keyring.Ledger]
	if d.Keys != nil && d.keySeen > s.Serial {
		// A restore has brought back a key that may have been retired.
		return d.changeKey(u, func(key keyring.Key) keyring.Set { return s.Replace(key, d.keySeen) })
	}
	if !s.Rotating() && !d.CatchingUp && u.Env.Hook != "update-status" {
		return nil
	}
	next, err := findStaged(u, s)
	switch step := s.Rotation.Step; {
	case err != nil:
		return err
	case step == keyring.Queue || step == keyring.Stage && next == nil:
		return d.changeKey(u, s.Stage)
	}
	return d.shareKeys(u, next)
}

// changeKey draws a key, and gives it a place in the ledger once Juju's secret has it.
func (d *Draft) changeKey(u *reactive.Unit, place func(keyring.Key) keyring.Set) error {
	secret, err := drawKey(u)
	if err != nil {
		return err
	}
	if err := d.shareKeys(u, secret); err != nil {
		return err
	}
	key := keyring.Ledger.NewKey(secret, d.Now())
	d.SetKeys(keyring.Ledger, place(key))
	if d.Keys[keyring.Ledger].Active().ID == key.ID {
		d.key = secret
	}
	return nil
}

// AdvanceKeys moves on a rotation whose step is done.
func (d *Draft) AdvanceKeys(u *reactive.Unit, purpose keyring.Name) error {
	s := d.Keys[purpose]
	next := s.Advance(purpose.Purpose(), d.Now())
	if purpose == keyring.Ledger && next.Active().ID != s.Active().ID {
		secret, err := findStaged(u, s)
		if secret == nil {
			return err // keepKey stages another.
		}
		d.key = secret
	}
	d.SetKeys(purpose, next)
	return nil
}

// HoldStagedKey is met once this unit's disk has the ledger's staged key, if there is one, and no older.
func HoldStagedKey(u *reactive.Unit) error {
	ring, err := Keys(u)
	if err != nil {
		return err
	}
	if _, staged := ring[keyring.Ledger].Find(keyring.Staged); !staged {
		return stagedKey.Clear(u.Host)
	}
	secret, err := findStaged(u, ring[keyring.Ledger])
	if secret == nil && err == nil {
		return reactive.Waiting("waiting for the ledger's new key in Juju's secret %s", keySecretLabel)
	} else if err != nil {
		return err
	}
	return stagedKey.Save(u.Host, secret)
}
