package vault

import (
	"bytes"
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/vault"
)

// answer is how the last call to Vault ended.
type answer struct {
	// Key is the last that Vault gave and the cluster could use.
	Key []byte `json:"key,omitempty"`
	// Good says that the last call gave it, and Silence why that got no answer.
	Good    bool   `json:"good,omitempty"`
	Silence string `json:"silence,omitempty"`
}

// lastAnswer is in memory. It spares the hooks of a join a call each, or a timeout each.
var lastAnswer = state.Record[answer]{Path: "/run/muster/vault.json"}

func (f Feature) key(u *reactive.Unit, id hooktool.RelationID) ([]byte, error) {
	last := lastAnswer.Get(u.Host)
	k, err := whatIsKnown(u, last.Key)
	if err != nil {
		return nil, err
	}
	if model.AboutTokens(u.Env) && last.Silence != "" {
		return nil, reactive.Waiting("%s", last.Silence)
	} else if model.AboutTokens(u.Env) && last.Good && !k.plan.Differs(last.Key) {
		return last.Key, nil
	}

	var key []byte
	session, err := f.logIn(u, id)
	if err == nil {
		key, err = k.settle(u, session)
	}
	next := answer{Key: last.Key}
	if err == nil {
		next = answer{Key: key, Good: true}
	} else if errors.Is(err, vault.ErrUnreachable) {
		next.Silence = withCure(err).Error()
	}
	return key, cmp.Or(withCure(err), lastAnswer.Save(u.Host, next))
}

func withCure(err error) error {
	const cannot = "cannot get the key to the Secrets, which the API server needs at each boot"
	switch {
	case errors.Is(err, vault.ErrUnreachable):
		return reactive.Waiting("%s: %v", cannot, err)
	case errors.Is(err, vault.ErrSealed):
		return reactive.Blocked("%s: %v: unseal it", cannot, err)
	case errors.Is(err, vault.ErrNoLogin):
		return reactive.Blocked("%s: %v: juju run vault/leader refresh-secrets", cannot, err)
	}
	return err
}

// knowledge is what a unit can tell of the key without Vault.
type knowledge struct {
	plan encryption.Plan
	// inherited is the key in the stock charm's file. Held is the best that the unit has, that one included.
	inherited, held []byte
	// unused says that no Secret can be under any key of Vault's.
	unused bool
}

func whatIsKnown(u *reactive.Unit, last []byte) (k knowledge, err error) {
	if o, err := ledger.Open(u); err == nil {
		k.plan = o.Ledger.Encryption
		k.unused = k.plan.Known() && !k.plan.NeedsOutside()
	} else if reactive.Fatal(err) {
		return k, err
	}
	inFile := func(path string) []byte {
		text, _ := u.Host.ReadFile(path) // A missing file holds no key.
		return encryption.OutsideSecret(text)
	}
	k.inherited = inFile(host.EncryptionConfig)
	keys := [][]byte{k.inherited, inFile(host.VaultEncryptionConfig), last}
	if i := slices.IndexFunc(keys, func(key []byte) bool { return key != nil && !k.plan.Differs(key) }); i >= 0 {
		k.held = keys[i]
	}
	return k, nil
}

// settle returns the key in Vault, if it is the cluster's. It fills an empty
// Vault, and never replaces a key.
func (k knowledge) settle(u *reactive.Unit, s *vault.Session) ([]byte, error) {
	key, err := s.Key(u.Context())
	if errors.Is(err, vault.ErrNoKey) {
		if key, err = k.keyToStore(u, s.Path()); err == nil {
			key, err = s.Store(u.Context(), key)
		}
		if err == nil {
			u.Changed("stored the key to the Secrets in Vault, at " + s.Path())
		}
	}
	switch {
	case err != nil:
		return nil, err
	case k.plan.Differs(key):
		return nil, otherKey(s.Path(), "the Secrets are encrypted with")
	case !k.plan.NeedsOutside() && k.inherited != nil && !bytes.Equal(key, k.inherited):
		return nil, otherKey(s.Path(), host.EncryptionConfig+" holds")
	}
	return key, nil
}

func otherKey(path, than string) error {
	return reactive.Blocked("cannot use the key at %s in Vault: it differs from the one that %s, and neither was changed. "+
		"Put that key back in Vault, or move Vault's aside for a unit to do so", path, than)
}

func (k knowledge) keyToStore(u *reactive.Unit, path string) ([]byte, error) {
	leading := model.Leading(u)
	switch {
	case reactive.Fatal(leading):
		return nil, leading
	case k.held != nil && (leading == nil || k.plan.NeedsOutside()):
		if len(k.held) != vault.KeySize || !utf8.Valid(k.held) {
			return nil, reactive.Blocked("cannot store the key of %s in Vault: it is not %d characters of text. Remove the vault-kv relation", host.EncryptionConfig, vault.KeySize)
		}
		return k.held, nil
	case k.plan.NeedsOutside():
		return nil, reactive.Blocked("cannot find the key to the Secrets: Vault has none at %s, and a new one would not open them. "+
			"Restore Vault, or run update-status on a unit that still has the key", path)
	case leading == nil && k.unused:
		return vault.NewKey(u.Rand)
	}
	return nil, reactive.Waiting("waiting for the leader to store the key to the Secrets in Vault")
}
