package wire

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"

	"github.com/juju/errors"
)

// Certificates parses every certificate in PEM text, and wants at least one.
// Text around the blocks, as easyrsa writes it, is passed over.
func Certificates(text string) ([]*x509.Certificate, error) {
	var certs []*x509.Certificate
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, errors.Trace(err)
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 {
		return nil, errors.New("it holds no PEM certificate")
	}
	return certs, nil
}

// KeyPair returns the first certificate in cert, having checked that key belongs to it.
func KeyPair(cert, key string) (*x509.Certificate, error) {
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	return pair.Leaf, errors.Trace(err)
}
