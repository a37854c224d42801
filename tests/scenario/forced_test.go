package scenario_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/tests/cluster"
)

func TestARelationRemovedByForceEndsItsTokensAndNoOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	far := r.AddRemotePool("far", 1)
	metal := r.AddPool("metal", 1)
	r.Settle()
	lost := append(r.vm.Worker(0).All(), far.Worker(0).All()...)

	for _, pool := range []*cluster.Pool{r.vm, far} {
		pool.Worker(0).Pause()
		pool.Relation.ForceRemove()
	}
	r.UpdateStatus()
	r.requireRefused(lost...)
	r.requireServed(metal.Worker(0))

	r.CP(1).Elect()
	r.UpdateStatus()
	for _, e := range r.list(r.Leader(), nil) {
		assert.Contains(t, []string{"cp", "metal"}, e.Application, "the agents still list its members")
	}
}

func TestRelationsRemovedByForceFailNoHookAndCanBeMadeAgain(t *testing.T) {
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full, Units: 2})
	c.AddBalancer()
	worker := c.AddPool("vm", 1).Worker(0)
	c.Settle()
	c.WaitActive()

	for _, endpoint := range []string{"certificates", "etcd", "loadbalancer-internal", "loadbalancer-external"} {
		relation := c.App.Relations(endpoint)[0]
		relation.ForceRemove()
	}
	for _, name := range []string{"easyrsa", "etcd", "kubeapi-load-balancer"} {
		for _, unit := range c.Application(name).Units() {
			unit.ForceRemove()
		}
		c.Application(name).Remove()
	}
	c.UpdateStatus()
	for _, cp := range c.ControlPlanes() {
		assert.Contains(t, cp.Status.Message, "missing certificates relation")
		assert.Contains(t, cp.Status.Message, "missing etcd relation")
	}
	assert.ElementsMatch(t, apiURLs(c.ControlPlanes()...), worker.Control.APIEndpoints)

	c.AddEasyRSA()
	c.AddEtcd()
	c.Settle()
	requireUnitsActive(t, c)
	assert.NotContains(t, c.Leader().Status.Message, "oldest")
}
