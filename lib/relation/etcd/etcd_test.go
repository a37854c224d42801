package etcd_test

import (
	"maps"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/etcd"
	"github.com/muster-charm/muster/tests/pki"
)

func TestParse(t *testing.T) {
	ca, err := pki.NewCA("ca")
	require.NoError(t, err)
	client, err := ca.Client("client")
	require.NoError(t, err)
	other, err := ca.Client("other")
	require.NoError(t, err)
	good := hooktool.Bag{
		"connection_string": "https://[fd00::3]:2379,https://10.0.0.2:2379",
		"client_ca":         string(ca.Cert), "client_cert": string(client.Cert), "client_key": string(client.Key),
	}
	with := func(key, value string) hooktool.Bag {
		bag := maps.Clone(good)
		bag[key] = value
		return bag
	}

	cluster, err := etcd.Parse(good)
	require.NoError(t, err)
	assert.Equal(t, etcd.Cluster{
		ConnectionString: "https://10.0.0.2:2379,https://[fd00::3]:2379", CA: ca.Cert, Cert: client.Cert, Key: client.Key,
	}, cluster)

	for key := range good {
		_, err := etcd.Parse(with(key, ""))
		assert.ErrorIs(t, err, errors.NotYetAvailable, key)
	}
	for _, c := range []struct{ key, value string }{
		{"connection_string", "10.0.0.2:2379"},
		{"connection_string", "https://10.0.0.2:2379,"},
		{"connection_string", "https://10.0.0.2:2379 --x"},
		{"client_ca", "text"},
		{"client_cert", string(client.Cert[:100])},
		{"client_key", string(other.Key)},
	} {
		_, err := etcd.Parse(with(c.key, c.value))
		require.ErrorContains(t, err, c.key)
		assert.NotErrorIs(t, err, errors.NotYetAvailable)
	}
}
