package tlscerts_test

import (
	"encoding/json"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
	"github.com/muster-charm/muster/tests/pki"
)

func TestTheNewestOfTwoUnitsCertificatesWins(t *testing.T) {
	ca, err := pki.NewCA("ca")
	require.NoError(t, err)
	issue := func(start time.Time) hooktool.Bag {
		server, err := ca.Between(start, start.AddDate(1, 0, 0)).Server("cp", "cp")
		require.NoError(t, err)
		clients, err := json.Marshal(map[string]map[string]string{tlscerts.ClientName: {"cert": string(server.Cert), "key": string(server.Key)}})
		require.NoError(t, err)
		return hooktool.Bag{
			"ca": string(ca.Cert), "cp_0.processed_client_requests": string(clients),
			"cp_0.server.cert": string(server.Cert), "cp_0.server.key": string(server.Key),
		}
	}
	silent, renewed := issue(time.Now().AddDate(-1, 0, 0)), issue(time.Now())
	for _, bags := range [][]hooktool.Bag{{silent, renewed}, {renewed, silent}} {
		set, err := tlscerts.Parse(bags, "cp/0", []string{"cp"})
		require.NoError(t, err)
		assert.Equal(t, renewed["cp_0.server.cert"], string(set.ServerCert))
	}

	newClient := maps.Clone(silent)
	newClient["cp_0.processed_client_requests"] = renewed["cp_0.processed_client_requests"]
	set, err := tlscerts.Parse([]hooktool.Bag{silent, newClient}, "cp/0", []string{"cp"})
	require.NoError(t, err)
	assert.Equal(t, renewed["cp_0.server.cert"], string(set.ClientCert), "only the client certificate is new")

	replaced, err := pki.NewCA("replaced")
	require.NoError(t, err)
	delete(renewed, "ca")
	_, err = tlscerts.Parse([]hooktool.Bag{{"ca": string(replaced.Cert)}, {"ca": string(ca.Cert)}, renewed}, "cp/0", []string{"cp"})
	assert.NoError(t, err, "the first unit names a CA that is gone")
}
