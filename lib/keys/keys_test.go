package keys_test

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/keys"
)

func verify(t *testing.T, cert, ca []byte, options x509.VerifyOptions) error {
	t.Helper()
	block, _ := pem.Decode(cert)
	leaf, err := x509.ParseCertificate(block.Bytes)
	require.NoError(t, err)
	options.Roots = x509.NewCertPool()
	require.True(t, options.Roots.AppendCertsFromPEM(ca))
	_, err = leaf.Verify(options)
	return err
}

func derive(t *testing.T, secret string) keys.Derived {
	t.Helper()
	derived, err := keys.Derive(keyring.Inherit([]byte(secret), nil)[keyring.FrontProxy].Active().Secret)
	require.NoError(t, err)
	return derived
}

// Other bytes would restart every API server at a charm refresh.
func TestDerivedBytesNeverChange(t *testing.T) {
	d := derive(t, "secret")
	sum := sha256.Sum256(slices.Concat(d.FrontProxyCA, d.FrontProxy.Cert, d.FrontProxy.Key, d.ClientCA))
	assert.Equal(t, "5e25f24891bce633ddb11161fe6c8491beff4f5c761e40461bf9cc9dc0698562", fmt.Sprintf("%x", sum))
}

func TestFrontProxyIsTrustedOnlyByItsOwnClustersCA(t *testing.T) {
	ours, theirs := derive(t, "ours"), derive(t, "theirs")
	client := x509.VerifyOptions{KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	assert.True(t, ours.FrontProxy.Valid())
	assert.NoError(t, verify(t, ours.FrontProxy.Cert, ours.FrontProxyCA, client))
	assert.Error(t, verify(t, ours.FrontProxy.Cert, theirs.FrontProxyCA, client))
	assert.Error(t, verify(t, ours.FrontProxy.Cert, ours.ClientCA, client))

	_, err := keys.Derive(nil)
	assert.ErrorContains(t, err, "without the cluster's secret")
}

func TestWebhookCertificateHoldsWhateverTheClockSays(t *testing.T) {
	pair, err := keys.NewWebhook("cp/0")
	require.NoError(t, err)
	other, err := keys.NewWebhook("cp/0")
	require.NoError(t, err)
	for _, year := range []int{1971, 2500} {
		at := x509.VerifyOptions{DNSName: "127.0.0.1", CurrentTime: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)}
		assert.NoError(t, verify(t, pair.Cert, slices.Concat(other.Cert, pair.Cert), at))
		assert.Error(t, verify(t, pair.Cert, other.Cert, at))
	}
	assert.True(t, pair.Valid())
	assert.False(t, keys.Pair{Cert: pair.Cert, Key: other.Key}.Valid())
}
