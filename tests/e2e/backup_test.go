package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func TestABackupIsRestoredAsThePageSays(t *testing.T) {
	runInTurn(t)
	deploy := func(seed uint64) (*cluster.Cluster, *cluster.Pool) {
		c := cluster.Start(t, quick(cluster.Options{Name: "kubernetes-control-plane", Seed: seed, Unwatched: true}))
		workers := c.AddPool("kubernetes-worker", 1)
		c.Settle()
		return c, workers
	}
	lost, lostWorkers := deploy(1)
	lost.MustRun("user-create", juju.Params{"name": "ann"})
	ann, err := kubeconfig.Parse(lost.Leader().ReadFile(host.UbuntuHome + "/ann-kubeconfig"))
	require.NoError(t, err)
	createPassword(lost, "backed-up")
	snapshot := storedSecret(t, lost, "backed-up")
	require.NotContains(t, string(snapshot), "password")
	p := newOperator(t, lost).open(t, "back-up-and-restore.md", "juju")
	p.next("sudo cat")
	backup := p.read(t, "ledger.json")

	c, workers := deploy(2)
	require.True(t, c.Refuses(ann.Token))
	createPassword(c, "made-meanwhile")
	p.operator = newOperator(t, c)
	p.write(t, "ledger.json", backup)
	p.next("sudo tee")
	p.next("relation-set")
	c.WaitActive()
	require.NoError(t, c.RealEtcd().Put(t.Context(), secretsInEtcd+"backed-up", snapshot))
	assert.Contains(t, p.next("role=user"), ann.Token.ID())
	assert.NotContains(t, p.next("role=join"), ann.Token.ID())
	p.next("add-unit")
	c.WaitActive()

	for _, cp := range c.ControlPlanes() {
		who, accepted := cp.Review(ann.Token)
		require.True(t, accepted, cp.Name)
		assert.Equal(t, "ann", who.User)
		requireReadsPassword(t, cp, "backed-up")
		requireReadsPassword(t, cp, "made-meanwhile")
		assert.True(t, string(lost.Leader().ReadFile(host.ServiceAccountKey)) == string(cp.ReadFile(host.ServiceAccountKey)), "%s has the old key", cp)
	}
	c.Use(workers.Worker(0).All()...)
	assert.Equal(t, lostWorkers.Worker(0).Control.ClusterTag, workers.Worker(0).Control.ClusterTag)
	assert.True(t, c.Refuses(lostWorkers.Worker(0).Kubelet), "another model's unit of the same name inherits nothing")
}
