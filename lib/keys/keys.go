// Package keys makes the certificates that Muster does not get from the CA.
package keys

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"time"

	"github.com/juju/errors"
)

// FrontProxyName is the common name under which the API server speaks to
// extension API servers.
const FrontProxyName = "front-proxy-client"

const (
	frontProxyCAName = "muster-front-proxy-ca"
	clientCAName     = "muster-client-ca"
)

// These certificates are pinned, so an expiry would protect nothing and could
// only stop the cluster. So could a wrong clock, hence the early start. The end
// is the date that RFC 5280 gives for "no expiry".
var (
	notBefore = time.Unix(0, 0)
	notAfter  = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
)

// Pair is a certificate and its private key, in PEM.
type Pair struct{ Cert, Key []byte }

// Valid reports whether the key is the certificate's.
func (p Pair) Valid() bool {
	_, err := tls.X509KeyPair(p.Cert, p.Key)
	return err == nil
}

// NewWebhook returns a new self-signed certificate for a server on loopback.
// It can sign nothing else.
func NewWebhook(unit string) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, errors.Annotate(err, "cannot make the webhook's key")
	}
	return webhookPair(unit, key)
}

// DeriveWebhook is NewWebhook for the pair that follows from a seed.
func DeriveWebhook(seed []byte, unit string) (Pair, error) {
	key, err := deriveKey(seed, "muster-webhook "+unit)
	if err != nil {
		return Pair{}, err
	}
	return webhookPair(unit, key)
}

func webhookPair(unit string, key *ecdsa.PrivateKey) (Pair, error) {
	cert := template("muster-webhook "+unit, key)
	cert.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	cert.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	return sign(cert, key, cert, key)
}

// Derived holds the certificates that follow from a front-proxy key. Every
// unit works out the same bytes, so they need not travel, and the keys of the
// authorities are never stored.
type Derived struct {
	// FrontProxyCA has signed FrontProxy and nothing else.
	FrontProxyCA []byte
	FrontProxy   Pair
	// ClientCA has signed nothing. It is there because delegated authentication
	// logs errors without end in a cluster that has no client CA.
	ClientCA []byte
}

// Derive returns the certificates that follow from a uniformly random secret.
func Derive(secret []byte) (Derived, error) {
	if len(secret) == 0 {
		return Derived{}, errors.New("cannot derive certificates without the cluster's secret")
	}
	proxyCA, err := deriveAuthority(secret, frontProxyCAName)
	if err != nil {
		return Derived{}, err
	}
	clientCA, err := deriveAuthority(secret, clientCAName)
	if err != nil {
		return Derived{}, err
	}
	key, err := deriveKey(secret, FrontProxyName)
	if err != nil {
		return Derived{}, err
	}
	cert := template(FrontProxyName, key)
	cert.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	proxy, err := sign(cert, key, proxyCA.cert, proxyCA.key)
	return Derived{FrontProxyCA: proxyCA.pem.Cert, FrontProxy: proxy, ClientCA: clientCA.pem.Cert}, err
}

// ServingCA returns the CA of joined nodes' serving certificates that follows from a secret.
func ServingCA(secret []byte) (Pair, error) {
	if len(secret) == 0 {
		return Pair{}, errors.New("cannot derive the kubelets' serving CA without its secret")
	}
	ca, err := deriveAuthority(secret, "muster-kubelet-serving-ca")
	return ca.pem, err
}

type authority struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
	pem  Pair
}

func deriveAuthority(secret []byte, name string) (authority, error) {
	key, err := deriveKey(secret, name)
	if err != nil {
		return authority{}, err
	}
	cert := template(name, key)
	cert.IsCA, cert.MaxPathLenZero = true, true
	cert.KeyUsage |= x509.KeyUsageCertSign
	pair, err := sign(cert, key, cert, key)
	return authority{cert, key, pair}, err
}

func deriveKey(secret []byte, name string) (*ecdsa.PrivateKey, error) {
	scalar, err := hkdf.Expand(sha256.New, secret, name, 32)
	if err != nil {
		return nil, errors.Annotatef(err, "cannot derive the key of %s", name)
	}
	scalar[0] &= 0x7f // Keeps it below the order of the curve.
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar)
	return key, errors.Annotatef(err, "cannot derive the key of %s", name)
}

// template leaves nothing to chance or to the library's defaults.
func template(name string, key *ecdsa.PrivateKey) *x509.Certificate {
	public, _ := key.PublicKey.Bytes() // A P-256 key always encodes.
	id := sha256.Sum256(public)
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		SerialNumber:          new(big.Int).SetBytes(id[:16]),
		SubjectKeyId:          id[:20],
		NotBefore:             notBefore,
		NotAfter:              notAfter,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}
}

func sign(cert *x509.Certificate, key *ecdsa.PrivateKey, issuer *x509.Certificate, issuerKey *ecdsa.PrivateKey) (Pair, error) {
	certDER, err := x509.CreateCertificate(rand.Reader, cert, issuer, key.Public(), repeatable{issuerKey})
	if err != nil {
		return Pair{}, errors.Annotatef(err, "cannot sign the certificate of %s", cert.Subject.CommonName)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return Pair{}, errors.Annotatef(err, "cannot encode the key of %s", cert.Subject.CommonName)
	}
	return Pair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}, nil
}

// repeatable signs as RFC 6979 has it: the same input gives the same signature.
type repeatable struct{ *ecdsa.PrivateKey }

func (s repeatable) Sign(_ io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	return s.PrivateKey.Sign(nil, digest, opts)
}
