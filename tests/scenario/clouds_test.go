package scenario_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func TestEachUnitAsksItsCloudAndWaitsForTheAnswer(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Units: 2})
	worker := c.AddPool("metal", 1).Worker(0)
	c.Settle()
	cp, name := c.CP(1), worker.Control.ClusterTag
	require.True(t, strings.HasPrefix(cp.Host.Metadata, "http://127.0.0.1:"), "the stand-in is injected")
	labels := map[string]any{"k8s-io-cluster-name": name, "k8s-io-role-master": "master"}
	owned := "kubernetes.io/cluster/" + name

	for cloud, want := range map[string]map[string]any{
		"aws": {
			"instance-id": "i-" + cp.Hostname, "region": "eu-west-1", "enable-load-balancer-management": true,
			"instance-tags": map[string]any{owned: "owned", "k8s.io/role/master": "true"}, "instance-subnet-tags": map[string]any{owned: "owned"},
		},
		"gcp":   {"instance": cp.Hostname, "zone": "europe-west1-b", "charm": "cp", "instance-labels": labels, "enable-dns-management": true},
		"azure": {"vm-id": "id-" + cp.Hostname, "res-group": "juju", "subscription-id": "s-1", "instance-tags": labels, "enable-loadbalancer-management": true},
	} {
		integrator, relation := c.AddIntegrator(cloud)
		integrator.Silent = true
		c.Settle()
		assert.Len(t, integrator.Requests, 2)
		assert.Subset(t, integrator.Requests[cp.Name], want)
		assert.Equal(t, hooktool.Waiting, cp.Status.State)
		assert.Contains(t, cp.Status.Message, "waiting for the "+cloud+" integrator")

		provider := c.Unit(cloud + "-integrator/0")
		relation.SetUnitBag(provider, juju.Bag{"completed": "["})
		c.Settle()
		assert.Contains(t, cp.Status.Message, "bad data from "+provider.Name)

		integrator.Silent = false
		c.UpdateStatus()
		assert.Equal(t, hooktool.Active, cp.Status.State, cp.Status.Message)
		assert.Empty(t, cluster.Changes(c.UpdateStatus()...))
		relation.Remove()
	}
}

func TestAMachineOffItsCloudBlocksOnlyThatRelation(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 1)
	r.Leader().Host.Metadata += "/elsewhere"
	integrator, _ := r.AddIntegrator("aws")
	newcomer := r.vm.Add()
	r.Settle()
	assert.Contains(t, r.Leader().Status.Message, "404 Not Found: if the machine is not on that cloud, remove the aws relation")
	assert.Empty(t, integrator.Requests)
	r.requireServed(newcomer)
}
