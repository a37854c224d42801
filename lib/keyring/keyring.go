// Package keyring holds the keys that Muster makes: a Set for each purpose, and
// the steps by which a set's key is replaced.
//
// The package is pure, and no value is changed once made.
package keyring

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Secret is a key's material. It prints masked.
type Secret []byte

// Format implements fmt.Formatter.
func (Secret) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("<secret>")) }

// ID names the secret without giving it away. Every unit works out the same.
func (s Secret) ID(purpose Name) string {
	digest := sha256.Sum256(slices.Concat([]byte("muster key id\x00"+purpose+"\x00"), s))
	return hex.EncodeToString(digest[:6])
}

// State is what a key may be used for.
type State string

// The states of a key, in order.
const (
	// Staged is trusted, and not yet used.
	Staged State = "staged"
	// Active is the one key that signs or encrypts.
	Active State = "active"
	// Retiring is still trusted, and no longer used.
	Retiring State = "retiring"
	// Retired is kept for reading, by a purpose that KeepsRetired.
	Retired State = "retired"
)

// Key is one key of one purpose.
type Key struct {
	ID      string    `json:"id"`
	State   State     `json:"state"`
	Created time.Time `json:"created,omitzero"`
	// Secret is empty for the ledger's own key, which the ledger must not hold.
	Secret Secret `json:"secret,omitempty"`
	// First says that no rotation made the key.
	First bool `json:"first,omitempty"`
}

// Set holds the keys of one purpose, oldest first.
type Set struct {
	// Serial counts the changes to the set.
	Serial   uint64   `json:"serial"`
	Keys     []Key    `json:"keys"`
	Rotation Rotation `json:"rotation,omitzero"`
}

// Active returns the key to sign or encrypt with.
func (s Set) Active() Key {
	key, _ := s.Find(Active)
	return key
}

// Find returns the newest key in a state.
func (s Set) Find(state State) (Key, bool) {
	for _, key := range slices.Backward(s.Keys) {
		if key.State == state {
			return key, true
		}
	}
	return Key{}, false
}

// Trusted returns the keys to verify or decrypt with, the active one first.
func (s Set) Trusted() []Key {
	if len(s.Keys) == 0 {
		return nil
	}
	return slices.Insert(slices.DeleteFunc(slices.Clone(s.Keys), func(k Key) bool { return k.State == Active }), 0, s.Active())
}

// Revision changes with whatever a unit has to act on: which keys it trusts, and which it uses.
func (s Set) Revision() string {
	digest := sha256.New()
	for _, key := range s.Trusted() {
		digest.Write([]byte(key.ID))
	}
	return hex.EncodeToString(digest.Sum(nil)[:6])
}

// Ring holds the set of each purpose.
type Ring map[Name]Set

// With returns the ring with one set replaced.
func (r Ring) With(purpose Name, s Set) Ring {
	next := Ring{}
	maps.Copy(next, r)
	next[purpose] = s
	return next
}

// Rotating returns the purposes whose rotation is under way, in the order of Purposes.
func (r Ring) Rotating() []Name {
	return slices.DeleteFunc(Names(), func(purpose Name) bool { return !r[purpose].Rotating() })
}

// Ahead returns the sets that have come further than those of another ring.
func (r Ring) Ahead(other Ring) Ring {
	ahead := maps.Clone(r)
	maps.DeleteFunc(ahead, func(purpose Name, s Set) bool { return s.Serial <= other[purpose].Serial })
	return ahead
}

// Merge returns the ring with each set of other that has come further. So
// an older copy neither brings a retired key back nor loses a new one.
func (r Ring) Merge(other Ring) Ring {
	for purpose, s := range other.Ahead(r) {
		r = r.With(purpose, s)
	}
	return r
}
