package encryption

import (
	"bytes"
	"encoding/base64"
	"slices"

	"github.com/juju/errors"
)

// Outside is a key that Vault keeps. The zero value is none.
type Outside struct {
	// Related says that Secrets are to be stored under that key.
	Related bool
	// Secret is the key. While it is nil, Fault says why.
	Secret []byte
	Fault  error
	// Path is where to write a configuration that holds the key, which a stolen
	// disk must not give away. It is given for as long as an outline is kept.
	Path string
}

func outsideKey(secret []byte) Key {
	return Key{provider: outsideProvider, name: outsideName, secret: secret}
}

// Ref names the key.
func (o Outside) Ref() Ref { return outsideKey(o.Secret).Ref() }

// OutsideSecret returns the key in a configuration's text that is named as Vault's is, or nil.
func OutsideSecret(text []byte) []byte {
	c, _ := Parse(text) // One that is malformed has no keys.
	for _, key := range c.keysOf(secrets) {
		if key.Ref().IsOutside() {
			return key.secret
		}
	}
	return nil
}

// NeedsOutside reports whether Secrets are, or are about to be, stored under a key named as Vault's is.
func (p Plan) NeedsOutside() bool { return slices.ContainsFunc(p.Needs(), Ref.IsOutside) }

// Differs reports whether that key is another than this one.
func (p Plan) Differs(secret []byte) bool {
	return p.NeedsOutside() && !slices.Contains(p.Needs(), outsideKey(secret).Ref())
}

// Outline returns the text of a composed configuration, less Vault's key.
func (c Config) Outline() []byte {
	text := c.Text
	for _, key := range c.keysOf(secrets) {
		if key.Ref().IsOutside() {
			text = bytes.ReplaceAll(text, base64.StdEncoding.AppendEncode(nil, key.secret), gapFor(key.secret))
		}
	}
	return text
}

// Complete returns the text that an outline was made from.
func Complete(outline, secret []byte) ([]byte, error) {
	if !bytes.Contains(outline, gapFor(secret)) {
		return nil, errors.New("cannot complete the encryption configuration: it needs another key than Vault gives")
	}
	return bytes.ReplaceAll(outline, gapFor(secret), base64.StdEncoding.AppendEncode(nil, secret)), nil
}

// gapFor is not base64, so no API server starts on an outline.
func gapFor(secret []byte) []byte { return []byte("<from-vault-" + digest(secret) + ">") }
