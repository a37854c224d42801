package cluster_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func TestTokensFlowInABareCluster(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Bare, Units: 3})
	metal := c.AddPool("metal", 2)
	assert.NotEmpty(t, cluster.Changes(c.Settle()...))
	staying, leaving := metal.Worker(0), metal.Worker(1)
	require.NoError(t, leaving.Waiting)
	require.True(t, c.Accepts(leaving.Kubelet))
	assert.False(t, c.CP(1).Host.Exists(host.UsageFile), "Accepts is not a use")

	identity, ok := c.CP(1).Review(leaving.Kubelet)
	require.True(t, ok)
	assert.Equal(t, leaving.User(), identity.User)
	assert.Contains(t, string(c.CP(1).ReadFile(host.UsageFile)), leaving.Kubelet.ID())

	leaving.Remove()
	c.Settle()
	assert.True(t, c.Refuses(leaving.Kubelet))
	assert.True(t, c.Accepts(staying.Kubelet))
	assert.Empty(t, cluster.Changes(c.UpdateStatus()...))
}

func TestAFullClusterBecomesActiveOnARealAPIServer(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full, Units: 2})
	metal := c.AddPool("metal", 1)
	c.Settle()
	for _, cp := range c.ControlPlanes() {
		require.Equal(t, hooktool.Active, cp.Status.State, cp.Status.Message)
	}
	c.UpdateStatus() // The units share the day on which their admin tokens were used.
	assert.Empty(t, cluster.Changes(c.UpdateStatus()...))

	worker, cp := metal.Worker(0), c.CP(1)
	status, _ := cp.Do(worker.Proxy, http.MethodGet, "/api/v1/services", "")
	assert.Equal(t, http.StatusOK, status)
	status, _ = cp.Do(worker.Proxy, http.MethodGet, "/api/v1/secrets", "")
	assert.Equal(t, http.StatusForbidden, status)
	status, _ = cp.Do("not-a-token", http.MethodGet, "/api/v1/services", "")
	assert.Equal(t, http.StatusUnauthorized, status)

	_, err := cp.Host.Run("systemctl", "stop", "kube-apiserver")
	require.NoError(t, err)
	_, _, err = cp.Try(worker.Proxy, http.MethodGet, "/readyz", "")
	assert.ErrorContains(t, err, "connection refused")
}

func TestAFullClusterLeavesNoObjectForTheNext(t *testing.T) {
	t.Parallel()
	for range 2 {
		t.Run("", func(t *testing.T) {
			c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full})
			const object = `{"metadata": {"name": "a"}}`
			c.MustAdmin(http.MethodPost, "/api/v1/nodes", object, nil)
			c.MustAdmin(http.MethodPost, "/api/v1/namespaces", object, nil)
			c.Eventually("admission has heard of the new namespace", func() bool {
				status, _ := c.Admin(http.MethodPost, "/api/v1/namespaces/a/configmaps", object)
				require.NotEqual(t, http.StatusConflict, status)
				return status == http.StatusCreated
			})
		})
	}
}

func TestAPackedClusterServesAWorker(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Packed})
	metal := c.AddPool("metal", 1)
	c.Settle()
	worker, cp := metal.Worker(0), c.Leader()
	identity, ok := cp.Review(worker.Kubelet)
	require.True(t, ok)
	assert.Equal(t, worker.User(), identity.User)
	_, ok = cp.Review("not-a-token")
	assert.False(t, ok)
	assert.NotZero(t, cp.Machine.PID("kube-apiserver"))
	assert.Zero(t, cp.Machine.PID("kubelet"))

	byHand := cp.Exec("update-status")
	require.NoError(t, byHand.Err, byHand.LogText())
	assert.NotEmpty(t, byHand.Commands)

	cp.KillAtCall(3)
	killed := cp.Exec("update-status")
	assert.ErrorIs(t, killed.Err, juju.ErrKilled)
	assert.Len(t, killed.Calls, 2)
}

func TestARecordNamesTheFilesThatAHookChanged(t *testing.T) {
	t.Parallel()
	cp := cluster.Start(t, cluster.Options{}).Leader()
	_, err := cp.Host.Remove(host.TokenFile)
	require.NoError(t, err)
	assert.Contains(t, cp.UpdateStatus().Files, host.TokenFile)
}

func TestAWriteCanBeKilledOrRunOutOfSpace(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	cp := c.Leader()
	_, err := cp.Host.Remove(host.TokenFile)
	require.NoError(t, err)

	cp.KillAtStep(2)
	assert.True(t, cp.Exec("update-status").Killed)
	assert.False(t, cp.Host.Exists(host.TokenFile))

	cp.FillDisk()
	cp.UpdateStatus()
	assert.False(t, cp.Host.Exists(host.TokenFile))

	cp.FreeDisk()
	cp.UpdateStatus()
	assert.True(t, cp.Host.Exists(host.TokenFile))
}

func TestSeatedWorkersGetTokensInOneHook(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	metal := c.AddPool("metal", 0)
	c.Settle()
	before := len(c.Leader().Rows())
	metal.Seat(200)
	assert.Less(t, len(c.UpdateStatus()), 20)
	assert.Len(t, c.Leader().Rows(), before+3*200)
}
