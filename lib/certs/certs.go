// Package certs reads certificates in PEM.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"time"

	"github.com/juju/errors"
)

// Parse reads every certificate in PEM text, and wants at least one. Text
// around the blocks, as easyrsa writes it, is passed over.
func Parse(text []byte) ([]*x509.Certificate, error) {
	var all []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, errors.Trace(err)
		}
		all = append(all, cert)
	}
	if len(all) == 0 {
		return nil, errors.New("it holds no PEM certificate")
	}
	return all, nil
}

// Leaf returns the first certificate in cert, having checked that key belongs to it.
func Leaf(cert, key []byte) (*x509.Certificate, error) {
	pair, err := tls.X509KeyPair(cert, key)
	return pair.Leaf, errors.Trace(err)
}

// Expiry returns when a file stops being of use. A chain needs each of its
// certificates, but a bundle of CAs may keep one that has been replaced.
func Expiry(text []byte) (time.Time, error) {
	all, err := Parse(text)
	if err != nil {
		return time.Time{}, err
	}
	byEnd := func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }
	if all[0].IsCA {
		return slices.MaxFunc(all, byEnd).NotAfter, nil
	}
	return slices.MinFunc(all, byEnd).NotAfter, nil
}

// Newest returns the first of the items whose certificate starts latest.
func Newest[T any](items []T, cert func(T) []byte) T {
	start := func(item T) time.Time {
		if all, err := Parse(cert(item)); err == nil {
			return all[0].NotBefore
		}
		return time.Time{}
	}
	return slices.MaxFunc(items, func(a, b T) int { return start(a).Compare(start(b)) })
}
