package ledger

import (
	"encoding/base64"
	"io"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

// The application secret that holds the key which the ledger is sealed under.
const (
	keySecretLabel = "muster-ledger-key"
	keySecretField = "key"
)

// sharedKey returns the key in Juju's secret, or nil if there is no usable one.
func sharedKey(u *reactive.Unit) ([]byte, error) {
	content, err := u.Juju.SecretByLabel(keySecretLabel)
	if errors.Is(err, errors.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if key, err := base64.StdEncoding.DecodeString(content[keySecretField]); err == nil && len(key) == identity.KeySize {
		return key, nil
	}
	return nil, nil
}

// firstKey returns the key for a new ledger. Juju commits secrets before
// databags, so an earlier try may have left one.
func firstKey(u *reactive.Unit) ([]byte, error) {
	key, err := sharedKey(u)
	if key != nil || err != nil {
		return key, err
	}
	key = make([]byte, identity.KeySize)
	_, err = io.ReadFull(u.Rand, key)
	return key, errors.Annotate(err, "cannot draw the ledger's key")
}

// shareKey makes sure that Juju's secret holds key, for the units to come.
func shareKey(u *reactive.Unit, key []byte) error {
	shared, err := sharedKey(u)
	if err != nil || string(shared) == string(key) {
		return err
	}
	_, err = u.Juju.PutSecret(keySecretLabel, hooktool.Bag{keySecretField: base64.StdEncoding.EncodeToString(key)})
	return errors.Annotate(err, "cannot share the ledger's key")
}
