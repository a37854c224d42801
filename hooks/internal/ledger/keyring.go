package ledger

import (
	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/keys"
	"github.com/muster-charm/muster/lib/reactive"
)

// Keys are the keys that this unit is to trust and use. They come with Current.
func Keys(u *reactive.Unit) (keyring.Ring, error) {
	if _, err := Current(u); err != nil {
		return nil, err
	}
	o, err := Open(u)
	return o.Keys(), err
}

// Keys returns the ledger's keys, but for those of which this unit has seen later ones.
func (o Opened) Keys() keyring.Ring {
	if o.Ledger == nil {
		return nil
	}
	return o.Ledger.Keyring(o.key).Merge(o.Before.Keys)
}

// Keyring returns the draft's keys, in whichever format it is.
func (d *Draft) Keyring() keyring.Ring { return d.Draft.Keyring(d.key) }

// NewSigningKey makes a service-account key.
func NewSigningKey(u *reactive.Unit) (keyring.Secret, error) {
	key, err := u.SigningKey()
	if err != nil {
		return nil, errors.Annotate(err, "cannot make the service-account key")
	}
	return keys.EncodeSigningKey(key), nil
}

// KeyUser is a feature's part in the rotation of one purpose's key. A purpose
// may have several users, and any function may be nil.
type KeyUser struct {
	Purpose keyring.Name
	// Applied is met once the feature, on this unit, trusts and uses just the
	// keys that Keys gives in this hook. Each step waits for that on every unit.
	Applied reactive.Condition
	// Finish does the leader's work for s.Rotation.Step, once every unit has
	// applied it. It runs after the Cluster phase, in each hook until the step
	// is over. An error holds the step up, and is shown as what it waits for.
	Finish func(u *reactive.Unit, s keyring.Set) error
	// Affected says what a rotation will stop from working, and when.
	Affected func(u *reactive.Unit, urgent bool) string
}
