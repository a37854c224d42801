package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/nodes"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// howToAddAPool returns the YAML blocks of the how-to: the rule, then what
// list-pools shows for it.
func howToAddAPool(t *testing.T) (rule, listed string) {
	page, err := os.ReadFile("../../docs/how-to/add-a-pool.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?) *```").FindAllStringSubmatch(strings.ReplaceAll(string(page), "\n   ", "\n"), 2)
	require.Len(t, blocks, 2)
	return blocks[0][1], blocks[1][1]
}

// registerWorker creates a worker's Node as its kubelet does, retrying until the
// API server has seen the latest registration of the webhook.
func registerWorker(t *testing.T, c *cluster.Cluster, cp *cluster.ControlPlane, w *charms.Worker) (node kube.Node) {
	body := fmt.Sprintf(`{"metadata":{"name":%q,"labels":{"rack":"7"}},"spec":{"taints":[{"key":"own","effect":"NoSchedule"}]}}`, w.Hostname)
	c.Eventually(w.Name+" registers", func() bool {
		status, answer := cp.Do(w.Kubelet, http.MethodPost, "/api/v1/nodes", body)
		if status == http.StatusInternalServerError {
			return false
		}
		require.Equal(t, http.StatusCreated, status, "%s", answer)
		require.NoError(t, json.Unmarshal(answer, &node))
		return true
	})
	return node
}

// TestPoolsAreTrustworthy follows docs/how-to/add-a-pool.md.
func TestPoolsAreTrustworthy(t *testing.T) {
	runInTurn(t)
	c := cluster.Start(t, quick(cluster.Options{}))
	cp := c.Leader()
	patch := func(tok token.Value, w *charms.Worker, body string) int {
		status, _ := cp.Do(tok, http.MethodPatch, "/api/v1/nodes/"+w.Hostname, body)
		return status
	}
	get := func(tok token.Value, path string) int {
		status, _ := cp.Do(tok, http.MethodGet, path, "")
		return status
	}

	rule, listed := howToAddAPool(t)
	c.App.SetConfig(map[string]string{"pools": rule})
	c.Settle()
	assert.Contains(t, cp.Status.Message, "no application matches pools rule 1 (gpu)")
	pool, vm := c.AddPool("gpu", 2), c.AddPool("vm", 1).Worker(0)
	gpu := pool.Worker(0)
	c.Settle()
	assert.Contains(t, c.MustRun("list-pools", nil)["pools"], listed)

	t.Log("A Node has its pool's role label and taint as it is created.")
	node := registerWorker(t, c, cp, gpu)
	assert.Equal(t, map[string]string{"rack": "7", "node-role.kubernetes.io/gpu": "", pools.ApplicationLabel: "gpu"}, node.Labels)
	assert.Equal(t, "gpu/0", node.Annotations[nodes.UnitAnnotation])
	assert.Subset(t, node.Spec.Taints, []kube.Taint{
		{Taint: label.Taint{Key: "nvidia.com/gpu", Value: "present", Effect: label.NoSchedule}},
		{Taint: label.Taint{Key: "own", Effect: label.NoSchedule}},
	})
	assert.Equal(t, map[string]string{"rack": "7", pools.ApplicationLabel: "vm"}, registerWorker(t, c, cp, vm).Labels)
	c.UpdateStatus()
	var swept kube.Node
	c.MustAdmin(http.MethodGet, "/api/v1/nodes/"+gpu.Hostname, "", &swept)
	assert.Equal(t, node, swept, "the leader agrees with admission")

	c.App.SetConfig(map[string]string{"pools": rule + "  client-role: muster:worker\n- {match: vm, labels: {tier: gold}}\n"})
	c.Settle()
	c.Eventually("the narrowest role is in force", func() bool {
		return get(gpu.Client, "/api/v1/namespaces/ingress-nginx-gpu") == http.StatusForbidden && get(gpu.Client, "/api/v1/nodes/"+gpu.Hostname) == http.StatusOK
	})

	t.Log("Neither a kubelet nor a narrow client can drop its pool's marks, or take another's.")
	for _, tok := range []token.Value{gpu.Kubelet, gpu.Client} {
		for _, body := range []string{
			`{"spec":{"taints":null}}`,
			`{"metadata":{"labels":{"node-role.kubernetes.io/gpu":null}}}`,
			`{"metadata":{"labels":{"node-restriction.kubernetes.io/juju-application":"vm"}}}`,
			`{"metadata":{"labels":{"tier":"gold"}}}`,
		} {
			assert.Equal(t, http.StatusForbidden, patch(tok, gpu, body), body)
		}
		const stockLabels = `{"metadata":{"labels":{"juju-application":"gpu","juju-charm":"kubernetes-worker"}}}`
		assert.Equal(t, http.StatusOK, patch(tok, gpu, stockLabels))
		assert.Equal(t, http.StatusForbidden, patch(tok, vm, stockLabels))
	}
	assert.Equal(t, http.StatusForbidden, patch(vm.Kubelet, vm, `{"metadata":{"labels":{"tier":null}}}`))

	t.Log("A new control-plane unit admits Nodes, also once it leads.")
	added := c.AddControlPlane()
	c.Settle()
	c.WaitActive()
	added.Elect()
	c.Settle()
	assert.Contains(t, registerWorker(t, c, added, pool.Worker(1)).Labels, "node-role.kubernetes.io/gpu")

	t.Log("The Nodes of a removed pool are reported, and pruned.")
	pool.Remove()
	c.Settle()
	c.UpdateStatus()
	assert.Contains(t, added.Status.Message, "orphaned Nodes")
	assert.Equal(t, "2", c.MustRun("prune-nodes", juju.Params{"dry-run": true})["count"])
	assert.Equal(t, "2", c.MustRun("prune-nodes", nil)["count"])
	var left struct{ Items []kube.Node }
	c.MustAdmin(http.MethodGet, "/api/v1/nodes", "", &left)
	require.Len(t, left.Items, 1)
	assert.Equal(t, vm.Hostname, left.Items[0].Name)
}
