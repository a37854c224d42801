// Package encryption decides how each API server encrypts Secrets in etcd.
//
// One rule holds throughout: every server can read under each key that a Secret
// may be stored under. The leader keeps a Plan of those keys, each unit reports
// the Holding of its server, and a Unit works out the configuration to run next.
//
// The package is pure.
package encryption

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/keyring"
)

const (
	ownProvider = "secretbox"
	ownPrefix   = "muster-"
	// Values in etcd name their provider and key, so Vault's are those of the stock charm.
	outsideProvider = "aescbc"
	outsideName     = "key1"
)

// Ref names a key without giving it away.
type Ref string

// Clear stands for no encryption.
const Clear Ref = "identity"

// IsMusters reports whether the key comes from a keyring.
func (r Ref) IsMusters() bool { return strings.HasPrefix(string(r), ownProvider+":"+ownPrefix) }

// IsOutside reports whether the key is named as Vault's is.
func (r Ref) IsOutside() bool {
	return strings.HasPrefix(string(r), outsideProvider+":"+outsideName+":")
}

// Title is how a message names the key.
func (r Ref) Title() string {
	provider, rest, _ := strings.Cut(string(r), ":")
	if end := strings.LastIndex(rest, ":"); end >= 0 {
		return "the " + provider + " key " + rest[:end]
	}
	return "the provider " + provider
}

// Key is one way to read and write values.
type Key struct {
	provider, name string
	secret         keyring.Secret
	// kms is the whole of a KMS provider's settings.
	kms *yaml.Node
}

var identity = Key{provider: string(Clear)}

// MusterKey returns a key of the keyring as the API server uses it.
func MusterKey(k keyring.Key) Key {
	return Key{provider: ownProvider, name: ownPrefix + k.ID, secret: k.Secret}
}

// Ref returns the key's name, which is the same on every unit.
func (k Key) Ref() Ref {
	if k.provider == identity.provider {
		return Clear
	}
	return Ref(k.provider + ":" + k.name + ":" + digest(k.secret))
}

func refs(keys []Key) []Ref {
	names := make([]Ref, len(keys))
	for i, key := range keys {
		names[i] = key.Ref()
	}
	return names
}

func digest(data []byte) string {
	sum := sha256.Sum256(append([]byte("muster encryption\x00"), data...))
	return hex.EncodeToString(sum[:8])
}
