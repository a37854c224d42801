package scenario_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/machine"
)

func TestTheKeysOfJoinedNodesComeWithTheFirstJoinTokenAndCanBeReplaced(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full, Unwatched: true})
	cp := c.Leader()
	given := func() claim.Keys {
		return state.Record[claim.Keys]{Path: host.JoinedDir + "/" + claim.KeysFile}.Get(cp.Host)
	}
	trusts := func(keys claim.Keys) bool {
		return strings.Contains(string(cp.ReadFile(host.KubeletCAs)), string(keys.ServingCert))
	}
	starts := cp.Machine.Starts(machine.APIServer)
	c.MustRun("rotate-keys", juju.Params{"key": "kubelet-serving", "now": true})
	c.Settle()
	assert.False(t, cp.Host.Exists(host.JoinedDir))
	assert.Equal(t, starts, cp.Machine.Starts(machine.APIServer))

	for _, pool := range []string{"spot", "web"} {
		c.MustRun("create-join-token", juju.Params{"pool": pool})
		c.Settle()
		assert.Equal(t, starts+1, cp.Machine.Starts(machine.APIServer))
	}
	old := given()
	require.NotEmpty(t, old.ServingCert)
	assert.True(t, trusts(old))
	assert.Contains(t, cp.Machine.Command(machine.APIServer), "--kubelet-certificate-authority="+cp.Host.Path(host.KubeletCAs))

	c.MustRun("rotate-keys", juju.Params{"key": "kubelet-serving"})
	c.Settle()
	next := given()
	assert.NotEqual(t, old.ServingCert, next.ServingCert)
	c.Advance(claim.ServingLife)
	c.UpdateStatus()
	assert.True(t, trusts(old), "a certificate that it signed may still be in use")
	c.Advance(2 * time.Hour)
	c.UpdateStatus()
	assert.False(t, trusts(old))
	assert.True(t, trusts(next))

	c.MustRun("rotate-keys", juju.Params{"key": "node-claims"})
	c.Settle()
	assert.Equal(t, []claim.Key{old.Active}, given().Retiring)
	c.Advance(time.Hour)
	c.UpdateStatus()
	assert.Empty(t, given().Retiring)
	assert.NotEqual(t, old.Active, given().Active)
}
