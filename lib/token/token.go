// Package token holds the bearer token type, which never prints itself.
package token

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"github.com/juju/errors"
)

const (
	prefix      = "muster_"
	mask        = "[token]"
	idBytes     = 6
	secretBytes = 32
)

// Value is a bearer token. Formatting or encoding one gives a mask; only
// Reveal gives its text.
type Value string

// Mint returns a new token, muster_<id>_<secret>, drawn from random.
func Mint(random io.Reader) (Value, error) {
	id, err := NewID(random)
	if err != nil {
		return "", err
	}
	var secret [secretBytes]byte
	if _, err := io.ReadFull(random, secret[:]); err != nil {
		return "", errors.Annotate(err, "cannot draw a token secret")
	}
	return Value(prefix + id + "_" + base64.RawURLEncoding.EncodeToString(secret[:])), nil
}

// NewID returns a random public token id. It starts with a letter, as juju run
// would take 123456789012 or 1234567890e1 for a number.
func NewID(random io.Reader) (string, error) {
	var id [idBytes]byte
	if _, err := io.ReadFull(random, id[:]); err != nil {
		return "", errors.Annotate(err, "cannot draw a token id")
	}
	const firstWithLetter = 0xa0
	id[0] = firstWithLetter + id[0]%(0x100-firstWithLetter)
	return hex.EncodeToString(id[:]), nil
}

// Reveal returns the token's text.
func (v Value) Reveal() string { return string(v) }

// IsMuster reports whether the token claims to have been minted by Muster.
func (v Value) IsMuster() bool { return strings.HasPrefix(string(v), prefix) }

// ID returns the public id inside a token that Muster minted, and "" for any
// other token.
func (v Value) ID() string {
	rest, ours := strings.CutPrefix(string(v), prefix)
	id, _, whole := strings.Cut(rest, "_")
	if !ours || !whole || len(id) != hex.EncodedLen(idBytes) {
		return ""
	}
	return id
}

// Hash returns the token's SHA-256.
func (v Value) Hash() Hash { return sha256.Sum256([]byte(v)) }

// Format prints the mask, whatever the verb.
func (Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, mask) }

// MarshalText keeps the token out of JSON, YAML and structured logs.
func (Value) MarshalText() ([]byte, error) { return []byte(mask), nil }

// Hash stands for a token that must be recognised but not kept.
type Hash [sha256.Size]byte

// String returns the hash in hexadecimal.
func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText encodes the hash in hexadecimal.
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return errors.NotValidf("token hash of %d characters", len(text))
	}
	_, err := hex.Decode(h[:], text)
	return errors.Annotate(err, "cannot read a token hash")
}
