package tlscerts_test

import (
	"encoding/json"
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
}
