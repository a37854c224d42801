package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/proc"
)

// Only etcd/1 names the live member. etcd/0, whose agent is down, names a port
// on which nothing listens.
func TestASilentEtcdUnitDoesNotDecide(t *testing.T) {
	runInTurn(t)
	c := cluster.Start(t, quick(cluster.Options{}))
	var port int
	require.NoError(t, proc.ReservePorts(&port))
	dead, silent := "https://"+host.LocalAddress(port), c.Unit("etcd/0")
	c.Application("etcd").AddUnit()
	c.Settle()
	silent.Pause()
	c.App.Relations("etcd")[0].SetUnitBag(silent, juju.Bag{"connection_string": dead})
	c.Settle()
	c.WaitActive()
	assert.Contains(t, strings.Join(c.Leader().Machine.Command("kube-apiserver"), " "), dead)
	c.MustAdmin(http.MethodPost, "/api/v1/namespaces/default/configmaps", `{"metadata": {"name": "stored"}}`, nil)
}
