package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/webhook"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// registerSchedulableNode does what a worker's kubelet does to be given pods, and
// returns the Node's name. It lasts until the controller manager misses its heartbeat.
func registerSchedulableNode(t *testing.T, c *cluster.Cluster, worker *charms.Worker) string {
	t.Helper()
	name := strings.TrimPrefix(worker.User(), "system:node:")
	status, body := c.Leader().Do(worker.Kubelet, http.MethodPost, "/api/v1/nodes", `{
		"metadata": {"name": "`+name+`"},
		"status": {
			"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"},
			"conditions": [{"type": "Ready", "status": "True"}]}}`)
	require.Equal(t, http.StatusCreated, status, "%s", body)
	return name
}

// deployAndAwaitBinding creates a Deployment, and returns the Node that its pod is bound to.
func deployAndAwaitBinding(c *cluster.Cluster, name string) (node string) {
	c.MustAdmin(http.MethodPost, "/apis/apps/v1/namespaces/default/deployments", fmt.Sprintf(`{
		"metadata": {"name": %[1]q},
		"spec": {
			"selector": {"matchLabels": {"app": %[1]q}},
			"template": {
				"metadata": {"labels": {"app": %[1]q}},
				"spec": {"containers": [{"name": "pause", "image": "pause"}]}}}}`, name), nil)
	c.Eventually("the pod of "+name+" is bound", func() bool {
		var pods struct {
			Items []struct{ Spec struct{ NodeName string } }
		}
		c.MustAdmin(http.MethodGet, "/api/v1/namespaces/default/pods?labelSelector=app%3D"+name, "", &pods)
		for _, pod := range pods.Items {
			node = pod.Spec.NodeName
		}
		return node != ""
	})
	return node
}

func controllerTokens(cp *cluster.ControlPlane) []token.Value {
	return []token.Value{
		token.Value(cp.ReadFile(component.TokenFile(service.ControllerManager))),
		token.Value(cp.ReadFile(component.TokenFile(service.Scheduler))),
	}
}

func TestRealControllersRunADeploymentThroughARotationWithoutARestart(t *testing.T) {
	t.Parallel() // It mostly waits for the clock, and so needs no seat.
	c := cluster.Start(t, quick(cluster.Options{Controllers: true, Config: map[string]string{
		"rotation-overlap": "1s",
		// No kubelet runs here to keep the Node alive.
		"controller-manager-extra-args": "node-monitor-grace-period=1h",
	}}))
	cp := c.CP(0)
	metal := c.AddPool("metal", 1)
	c.Settle()
	node := registerSchedulableNode(t, c, metal.Worker(0))
	assert.Equal(t, node, deployAndAwaitBinding(c, "before"))

	starts, old := cp.Machine.AllStarts(), controllerTokens(cp)
	c.MustRun("rotate-tokens", juju.Params{"unit": cp.Name})
	c.Settle()
	// Hooks keep coming, so the old tokens go as early as Muster allows.
	c.Eventually("the controllers use their new tokens", func() bool {
		c.UpdateStatus()
		usage, err := webhook.ReadUsage(cp.Host.Path(host.UsageFile))
		require.NoError(t, err)
		for i, tok := range controllerTokens(cp) {
			if _, used := usage[tok.ID()]; !used || tok == old[i] {
				return false
			}
		}
		return true
	})
	// That took up to a minute, and this takes two.
	c.UpdateUntil("the old tokens are refused", func() bool { return c.Refuses(old[0]) && c.Refuses(old[1]) })

	assert.Equal(t, node, deployAndAwaitBinding(c, "after"))
	assert.Equal(t, starts, cp.Machine.AllStarts())
}
