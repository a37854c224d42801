// Package pki is a certificate authority for tests and the demo.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"github.com/juju/errors"
)

// validity reaches this far both ways from now, so that a certificate also
// holds on a simulated clock.
const validity = 20 * 365 * 24 * time.Hour

// Pair is a certificate and its private key, both as PEM.
type Pair struct{ Cert, Key []byte }

// TLS returns the pair as crypto/tls takes it.
func (p Pair) TLS() (tls.Certificate, error) { return tls.X509KeyPair(p.Cert, p.Key) }

// CA signs certificates. It is safe for concurrent use.
type CA struct {
	// Cert is the authority's own certificate, as PEM.
	Cert []byte

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
	// from and until, if set, bound what it issues.
	from, until time.Time
}

// NewCA returns a self-signed authority.
func NewCA(name string) (*CA, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	key, der, err := sign(template, nil)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, errors.Annotate(err, "cannot read the new CA certificate")
	}
	return &CA{Cert: encode("CERTIFICATE", der), cert: cert, key: key}, nil
}

// Between returns the same authority, issuing certificates for the given period.
func (ca CA) Between(from, until time.Time) *CA {
	ca.from, ca.until = from, until
	return &ca
}

// Pool returns a pool that trusts only this authority.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.cert)
	return pool
}

// Server issues a certificate for the given IP addresses and DNS names. Like
// the easyrsa charm's, it also serves as a client certificate.
func (ca *CA) Server(commonName string, sans ...string) (Pair, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: commonName},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, san := range sans {
		if ip := net.ParseIP(san); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, san)
		}
	}
	return ca.issue(template)
}

// Client issues a client certificate. Kubernetes reads it as that user in those groups.
func (ca *CA) Client(commonName string, groups ...string) (Pair, error) {
	return ca.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: commonName, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

func (ca *CA) issue(template *x509.Certificate) (Pair, error) {
	template.KeyUsage = x509.KeyUsageDigitalSignature
	key, der, err := sign(template, ca)
	if err != nil {
		return Pair{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return Pair{}, errors.Annotate(err, "cannot encode a private key")
	}
	return Pair{Cert: encode("CERTIFICATE", der), Key: encode("PRIVATE KEY", keyDER)}, nil
}

// sign makes a key and has ca sign it. With no ca, the key signs itself.
func sign(template *x509.Certificate, ca *CA) (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, errors.Annotate(err, "cannot make a private key")
	}
	if ca == nil {
		ca = &CA{cert: template, key: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-validity), time.Now().Add(validity)
	if !ca.until.IsZero() {
		template.NotBefore, template.NotAfter = ca.from, ca.until
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.cert, &key.PublicKey, ca.key)
	return key, der, errors.Annotatef(err, "cannot sign a certificate for %q", template.Subject.CommonName)
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
