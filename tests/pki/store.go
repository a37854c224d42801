package pki

import (
	"crypto/ecdsa"
	"crypto/x509"

	"github.com/juju/errors"
)

// Pair returns the authority's certificate and key, for LoadCA in another process.
func (ca *CA) Pair() (Pair, error) {
	der, err := x509.MarshalPKCS8PrivateKey(ca.key)
	return Pair{Cert: ca.Cert, Key: encode("PRIVATE KEY", der)}, errors.Annotate(err, "cannot encode the CA's key")
}

// LoadCA returns the authority that gave p.
func LoadCA(p Pair) (*CA, error) {
	loaded, err := p.TLS()
	if err != nil {
		return nil, errors.Annotate(err, "cannot load the CA")
	}
	key, ok := loaded.PrivateKey.(*ecdsa.PrivateKey)
	if !ok {
		return nil, errors.Errorf("cannot load the CA: its key is a %T", loaded.PrivateKey)
	}
	return &CA{Cert: p.Cert, cert: loaded.Leaf, key: key}, nil
}
