package loadbalancer_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/loadbalancer"
)

func TestRequestKeepsTheIDAndHashOfTheStockCharm(t *testing.T) {
	const stock = `{"algorithm": [], "backends": [], "health_checks": [{"interval": 30, "path": "/livez", "port": 6443, "protocol": "http", "retries": 3}], ` +
		`"id": "0123456789abcdef0123456789abcdef", "ingress_address": null, "name": "api-server-internal", "port_mapping": {"6443": 6443}, ` +
		`"protocol": "tcp", "public": false, "sent_hash": "68b94e69df43de5a5c3b3a02786c697b", "sticky": false, "tls_cert": null, "tls_key": null, "tls_termination": false}`
	own := hooktool.Bag{"version": "1", "request_api-server-internal": stock}
	bag, err := loadbalancer.Internal.Request(own, nil, strings.NewReader(""))
	require.NoError(t, err)
	assert.Equal(t, own, bag)
}

func TestFirstRequestDrawsAnID(t *testing.T) {
	for _, own := range []hooktool.Bag{nil, {"request_api-server-external": "{"}} {
		bag, err := loadbalancer.External.Request(own, nil, rand.Reader)
		require.NoError(t, err)
		assert.Regexp(t, `"id": "[0-9a-f]{32}", .*"port_mapping": \{"443": 6443\}, "protocol": "tcp", "public": true`, bag["request_api-server-external"])

		again, err := loadbalancer.External.Request(bag, nil, rand.Reader)
		require.NoError(t, err)
		assert.Equal(t, bag, again)
	}
	_, err := loadbalancer.External.Request(nil, nil, strings.NewReader(""))
	assert.ErrorContains(t, err, "cannot draw")
}

func TestAddress(t *testing.T) {
	for response, c := range map[string]struct{ url, fault string }{
		`{"address": "10.0.0.9", "error": null, "error_fields": {}, "error_message": null}`: {url: "https://10.0.0.9:6443"},
		`{"address": "fd00::9"}`:    {url: "https://[fd00::9]:6443"},
		`{"address": "lb.example"}`: {url: "https://lb.example:6443"},
		`{"address": "a b/c"}`:      {fault: "not an IP address or host name"},
		`{"address": null}`:         {fault: "not an IP address or host name"},
		`[`:                         {fault: "cannot read response_api-server-internal"},
		`{"error": "unsupported"}`:  {fault: `"unsupported"`},
		`{"address": "10.0.0.9", "error": "provider_error", "error_message": "no quota"}`:    {fault: `"no quota"`},
		`{"error": "unsupported", "error_fields": {"public": "no", "protocol": "udp only"}}`: {fault: `"protocol: udp only; public: no"`},
	} {
		address, err := loadbalancer.Internal.Address(hooktool.Bag{"version": "1", "response_api-server-internal": response})
		assert.Equal(t, c.url, loadbalancer.Internal.URL(address), response)
		if c.fault == "" {
			assert.NoError(t, err, response)
		} else {
			assert.ErrorContains(t, err, c.fault, response)
		}
	}
}

func TestAddressWaitsForItsOwnResponseAndAVersion(t *testing.T) {
	for _, bag := range []hooktool.Bag{
		{"version": "1", "response_api-server-external": `{"address": "10.0.0.9"}`},
		{"response_api-server-internal": `{"address": "10.0.0.9"}`},
	} {
		_, err := loadbalancer.Internal.Address(bag)
		assert.ErrorIs(t, err, errors.NotYetAvailable)
	}
}
