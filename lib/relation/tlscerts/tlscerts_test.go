package tlscerts_test

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/netip"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
	"github.com/muster-charm/muster/tests/pki"
)

func TestFirstRequest(t *testing.T) {
	bag, err := tlscerts.Request{Unit: "cp/0", Address: "10.0.0.5", Names: []string{"Host.", "", "host", "127.0.0.1"}}.Bag(nil, rand.Reader)
	require.NoError(t, err)
	assert.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, bag["certificate_name"])
	delete(bag, "certificate_name")
	assert.Equal(t, hooktool.Bag{
		"unit_name":            "cp_0",
		"common_name":          "10.0.0.5",
		"sans":                 `["10.0.0.5", "127.0.0.1", "host"]`,
		"client_cert_requests": `{"system:kube-apiserver": {"sans": null}}`,
	}, bag)
}

func TestRequestKeepsWhatWasAskedBefore(t *testing.T) {
	own := hooktool.Bag{
		"common_name": "10.0.0.5", "certificate_name": "kept",
		"sans": `["fd00:0000:0000:0000:0000:0000:0000:0001", "Host", "10.0.0.5"]`,
	}
	merged := func(r tlscerts.Request) hooktool.Bag {
		update, err := r.Bag(own, rand.Reader)
		require.NoError(t, err)
		bag := maps.Clone(own)
		maps.Copy(bag, update)
		return bag
	}
	names := []string{"host", "fd00::1"}
	assert.Subset(t, merged(tlscerts.Request{Unit: "cp/0", Address: "10.0.0.5", Names: names}), own, "another spelling is no change")
	assert.Subset(t, merged(tlscerts.Request{Unit: "cp/0", Address: "10.0.0.6", Names: names}), hooktool.Bag{
		"common_name": "10.0.0.5", "certificate_name": "kept", "sans": `["10.0.0.5", "10.0.0.6", "fd00::1", "host"]`,
	})
}

func TestServiceNames(t *testing.T) {
	cidrs := []netip.Prefix{netip.MustParsePrefix("10.152.183.7/24"), netip.MustParsePrefix("fd00:98::/112")}
	assert.Equal(t, []string{
		"kubernetes", "kubernetes.k8s", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.k8s",
		"10.152.183.1", "fd00:98::1",
	}, tlscerts.ServiceNames("k8s", cidrs))
}

// issue returns what a CA unit publishes for cp/0.
func issue(t *testing.T, ca *pki.CA, names ...string) hooktool.Bag {
	server, err := ca.Server("cn", names...)
	require.NoError(t, err)
	client, err := ca.Client(tlscerts.ClientName)
	require.NoError(t, err)
	return hooktool.Bag{
		"ca":               string(ca.Cert),
		"cp_0.server.cert": "Certificate:\n    Data: as easyrsa prints it\n" + string(server.Cert),
		"cp_0.server.key":  string(server.Key),

		"cp_0.processed_client_requests": processed(t, tlscerts.ClientName, string(client.Cert), string(client.Key)),
	}
}

func processed(t *testing.T, name, cert, key string) string {
	text, err := json.Marshal(map[string]map[string]string{name: {"cert": cert, "key": key}})
	require.NoError(t, err)
	return string(text)
}

func newCA(t *testing.T) *pki.CA {
	ca, err := pki.NewCA("ca")
	require.NoError(t, err)
	return ca
}

func with(bag hooktool.Bag, key, value string) hooktool.Bag {
	bag = maps.Clone(bag)
	bag[key] = value
	return bag
}

func TestParsePrefersTheCertificateThatCoversTheRequest(t *testing.T) {
	ca := newCA(t)
	wanted := []string{"host", "fd00:0::1", "*.new.example"}
	stale, fresh := issue(t, ca, "HOST", "fd00::1"), issue(t, ca, wanted...)
	further := processed(t, "10.0.0.6", fresh["cp_0.server.cert"], fresh["cp_0.server.key"])

	set, err := tlscerts.Parse([]hooktool.Bag{stale}, "cp/0", wanted)
	require.NoError(t, err)
	assert.Equal(t, []string{"*.new.example"}, set.Missing)
	assert.Equal(t, stale["cp_0.server.cert"], string(set.ServerCert))

	for name, bags := range map[string][]hooktool.Bag{
		"a follower lags":         {stale, fresh},
		"another unit has the CA": {{"ca": string(ca.Cert)}, with(fresh, "ca", "")},
		"another unit is faulty":  {with(fresh, "ca", "text"), fresh},
		"a further request":       {with(stale, "cp_0.processed_requests", further)},
	} {
		set, err := tlscerts.Parse(bags, "cp/0", wanted)
		require.NoError(t, err, name)
		assert.Empty(t, set.Missing, name)
		assert.Equal(t, fresh["cp_0.server.key"], string(set.ServerKey), name)
		assert.Equal(t, ca.Cert, set.CA, name)
	}
}

func TestParseAppendsTheChain(t *testing.T) {
	root, issuer := newCA(t), newCA(t)
	bag := with(with(issue(t, issuer), "ca", string(root.Cert)), "chain", string(issuer.Cert))
	set, err := tlscerts.Parse([]hooktool.Bag{bag}, "cp/0", nil)
	require.NoError(t, err)
	assert.Equal(t, root.Cert, set.CA)
	assert.Equal(t, bag["cp_0.server.cert"]+"\n"+bag["chain"], string(set.ServerCert))
	assert.Contains(t, string(set.ClientCert), bag["chain"])
}

func TestParseTellsAbsentFromBad(t *testing.T) {
	good, foreign := issue(t, newCA(t)), issue(t, newCA(t))
	for key := range good {
		_, err := tlscerts.Parse([]hooktool.Bag{with(good, key, "")}, "cp/0", nil)
		assert.ErrorIs(t, err, errors.NotYetAvailable, key)
	}
	_, err := tlscerts.Parse([]hooktool.Bag{good}, "cp/1", nil)
	assert.ErrorIs(t, err, errors.NotYetAvailable, "another unit's answer")

	for fault, bag := range map[string]hooktool.Bag{
		"cannot read the CA certificate":             with(good, "ca", "text"),
		"the published CA did not sign it":           with(good, "ca", foreign["ca"]),
		"private key does not match":                 with(good, "cp_0.server.key", foreign["cp_0.server.key"]),
		"cannot use the server certificate":          with(good, "cp_0.server.cert", "text"),
		"cannot read cp_0.processed_client_requests": with(good, "cp_0.processed_client_requests", "["),
	} {
		_, err := tlscerts.Parse([]hooktool.Bag{bag}, "cp/0", nil)
		require.ErrorContains(t, err, fault)
		assert.NotContains(t, err.Error(), "BEGIN")
	}
}
