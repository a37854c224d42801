package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"

	"github.com/juju/errors"
)

// Seal encrypts the ring for a databag. The same ring gives the same bytes, so
// a unit that shares it again wakes nobody.
func (r Ring) Seal(key Secret) ([]byte, error) {
	aead, nonceKey, err := sealer(key)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(r)
	if err != nil {
		return nil, errors.Annotate(err, "cannot encode the keys")
	}
	mac := hmac.New(sha256.New, nonceKey)
	mac.Write(text)
	nonce := mac.Sum(nil)[:aead.NonceSize()]
	return aead.Seal(nonce, nonce, text, nil), nil
}

// Open returns the ring that Seal sealed, or nil if it was not under this key.
func Open(sealed []byte, key Secret) (r Ring) {
	aead, _, err := sealer(key)
	if err != nil || len(sealed) < aead.NonceSize() {
		return nil
	}
	text, err := aead.Open(nil, sealed[:aead.NonceSize()], sealed[aead.NonceSize():], nil)
	if err != nil || json.Unmarshal(text, &r) != nil {
		return nil
	}
	return r
}

func sealer(key Secret) (aead cipher.AEAD, nonceKey []byte, err error) {
	both, err := hkdf.Key(sha256.New, key, nil, "muster sealed ring", 2*SecretSize)
	if err != nil {
		return nil, nil, errors.Annotate(err, "cannot seal keys")
	}
	block, err := aes.NewCipher(both[:SecretSize])
	if err == nil {
		aead, err = cipher.NewGCM(block)
	}
	return aead, both[SecretSize:], errors.Annotate(err, "cannot seal keys")
}
