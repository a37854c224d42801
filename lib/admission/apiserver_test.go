package admission_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/admission"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/nodes"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/templates"
	"github.com/muster-charm/muster/tests/apiserver"
	"github.com/muster-charm/muster/tests/kubebin"
	"github.com/muster-charm/muster/tests/pki"
)

const (
	rules = `
- match: gpu
  labels: {node-role.kubernetes.io/gpu: "", tier: gold}
  taints: [gpu=yes:NoSchedule]
- match: vm
  labels: {node-role.kubernetes.io/vm: "", site: north}
`
	tokenRows = `gpu-kubelet,system:node:g0,gpu/0,"system:nodes,muster:nodes:gpu"
gpu-client,muster:gpu/0,gpu/0,muster:clients:gpu
vm-kubelet,system:node:v0,vm/0,"system:nodes,muster:nodes:vm"
vm-client,muster:vm/0,vm/0,muster:clients:vm
`
	gpuNode = "/api/v1/nodes/g0"
	vmNode  = "/api/v1/nodes/v0"
)

// cluster is a real API server that calls the handler. The client of gpu has
// the narrow role, and that of vm is a cluster administrator.
type cluster struct {
	*apiserver.Server
	admin  *kube.Client
	daemon *httptest.Server
}

func startCluster(t *testing.T) cluster {
	server, err := apiserver.Start(t.Context(), apiserver.Config{Dir: t.TempDir(), TokenRows: tokenRows})
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	c := cluster{Server: server}
	c.admin, err = kube.New(server.URL, server.CA.Cert, token.Value(server.AdminToken), nil)
	require.NoError(t, err)

	poolsFile := filepath.Join(t.TempDir(), "pools.yaml")
	require.NoError(t, os.WriteFile(poolsFile, []byte(rules), 0o600))
	c.daemon = httptest.NewUnstartedServer(admission.Handler(poolsFile, nodeOf))
	ca, err := pki.NewCA("daemon")
	require.NoError(t, err)
	pair, err := ca.Server("daemon", "127.0.0.1")
	require.NoError(t, err)
	identity, err := pair.TLS()
	require.NoError(t, err)
	c.daemon.TLS = &tls.Config{Certificates: []tls.Certificate{identity}}
	c.daemon.StartTLS()
	t.Cleanup(c.daemon.Close)

	roles, err := templates.RBAC()
	require.NoError(t, err)
	registration, err := templates.Admission(c.daemon.URL+"/admit", ca.Cert)
	require.NoError(t, err)
	roles.Objects = append(roles.Objects,
		kube.Binding("", "gpu", "muster:clients:gpu", "muster:worker"), kube.Binding("", "vm", "muster:clients:vm", "cluster-admin"))
	require.NoError(t, c.admin.Ensure(t.Context(), registration))
	require.NoError(t, c.admin.Ensure(t.Context(), roles))
	require.EventuallyWithT(t, func(poll *assert.CollectT) {
		_, body := c.do(t, "vm-kubelet", http.MethodPost, "/api/v1/nodes?dryRun=All", `{"metadata":{"name":"v0"}}`)
		assert.Contains(poll, body, nodes.UnitAnnotation)
		code, _ := c.do(t, "vm-client", http.MethodGet, "/api/v1/nodes", "")
		assert.Equal(poll, http.StatusOK, code)
	}, time.Minute, 50*time.Millisecond)
	return c
}

func (c cluster) do(t *testing.T, bearer, method, path, body string) (int, string) {
	code, answer, err := c.Do(t.Context(), bearer, method, path, body)
	assert.NoError(t, err)
	return code, string(answer)
}

func (c cluster) register(t *testing.T, bearer, body string) (node kube.Node, raw string) {
	code, raw := c.do(t, bearer, http.MethodPost, "/api/v1/nodes", body)
	require.Equal(t, http.StatusCreated, code, raw)
	require.NoError(t, json.Unmarshal([]byte(raw), &node))
	return node, raw
}

func (c cluster) allows(t *testing.T, bearer, path, patch string) {
	t.Helper()
	code, body := c.do(t, bearer, http.MethodPatch, path, patch)
	assert.Equal(t, http.StatusOK, code, "%s: %s", patch, body)
}

func (c cluster) refuses(t *testing.T, bearer, path, patch, cause string) {
	t.Helper()
	code, body := c.do(t, bearer, http.MethodPatch, path, patch)
	assert.Equal(t, http.StatusForbidden, code, "%s: %s", patch, body)
	assert.Contains(t, body, cause, patch)
}

func (c cluster) kubectl(t *testing.T, bearer token.Value, args ...string) string {
	t.Helper()
	binaries, err := kubebin.Find()
	require.NoError(t, err)
	home := t.TempDir()
	config := kubeconfig.Config{Server: c.URL, CA: c.CA.Cert, User: "worker", Token: bearer}
	require.NoError(t, os.WriteFile(filepath.Join(home, "config"), config.YAML(), 0o600))
	cmd := exec.CommandContext(t.Context(), binaries["kubectl"], args...)
	cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + filepath.Join(home, "config")}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// setLabel returns a patch. The value is JSON, and null removes the label.
func setLabel(key, value string) string {
	return fmt.Sprintf(`{"metadata":{"labels":{%q:%s}}}`, key, value)
}

func TestOnARealAPIServer(t *testing.T) {
	c := startCluster(t)

	t.Run("a kubelet cannot register with a trusted label, or skip a call", func(t *testing.T) {
		for _, metadata := range []string{
			`"labels":{"node-role.kubernetes.io/vm":""}`,
			`"annotations":{"muster.juju.is/admission-calls":"1"}`,
			`"annotations":{"muster.juju.is/admission-calls":"2"}`,
		} {
			code, body := c.do(t, "gpu-kubelet", http.MethodPost, "/api/v1/nodes", `{"metadata":{"name":"g0",`+metadata+`}}`)
			assert.Equal(t, http.StatusForbidden, code, body)
		}
	})

	t.Run("a Node registers with its pool's labels and taints, and its own", func(t *testing.T) {
		node, raw := c.register(t, "gpu-kubelet", `{
			"metadata": {"name": "g0", "labels": {"rack": "7", "tier": "tin", "site": "north", "juju-application": "vm"},
				"annotations": {"mine": "kept", "muster.juju.is/unit": "vm/0", "muster.juju.is/assigned": "{\"labels\":{\"rack\":\"7\"}}"}},
			"spec": {"providerID": "aws:///i-1", "taints": [
				{"key": "node.cloudprovider.kubernetes.io/uninitialized", "value": "true", "effect": "NoSchedule"}]}}`)
		assert.Equal(t, map[string]string{"rack": "7", "tier": "gold", "node-role.kubernetes.io/gpu": "", pools.ApplicationLabel: "gpu"}, node.Labels)
		assert.Equal(t, map[string]string{
			"mine":               "kept",
			nodes.UnitAnnotation: "gpu/0",
			nodes.RecordAnnotation: `{"labels":{"node-restriction.kubernetes.io/juju-application":"gpu","node-role.kubernetes.io/gpu":"","tier":"gold"},` +
				`"taints":[{"key":"gpu","value":"yes","effect":"NoSchedule"}]}`,
		}, node.Annotations)
		assert.Subset(t, node.Spec.Taints, []kube.Taint{
			{Taint: label.Taint{Key: "gpu", Value: "yes", Effect: label.NoSchedule}},
			{Taint: label.Taint{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: label.NoSchedule}},
		})
		assert.Contains(t, raw, `"providerID":"aws:///i-1"`)

		bare, _ := c.register(t, "vm-kubelet", `{"metadata":{"name":"v0"}}`)
		assert.Equal(t, map[string]string{"site": "north", "node-role.kubernetes.io/vm": "", pools.ApplicationLabel: "vm"}, bare.Labels)
	})

	t.Run("a kubelet keeps off the pools' labels and taints", func(t *testing.T) {
		for _, path := range []string{gpuNode, gpuNode + "/status"} {
			c.refuses(t, "gpu-kubelet", path, setLabel("tier", "null"), "cannot change label tier")
			c.refuses(t, "gpu-kubelet", path, setLabel("tier", `"tin"`), "cannot change label tier")
			c.refuses(t, "gpu-kubelet", path, setLabel("site", `"north"`), "cannot change label site")
			c.refuses(t, "gpu-kubelet", path, setLabel("node-role.kubernetes.io/gpu", "null"), "node-role.kubernetes.io/gpu")
			c.refuses(t, "gpu-kubelet", path, `{"metadata":{"annotations":null}}`, "cannot change annotation")
			c.refuses(t, "gpu-kubelet", path, `{"metadata":{"annotations":{"muster.juju.is/assigned":"{}"}}}`, "cannot change annotation")
			c.refuses(t, "gpu-kubelet", path, `{"metadata":{"annotations":{"muster.juju.is/unit":"vm/0"}}}`, "cannot change annotation")
		}
		c.refuses(t, "gpu-kubelet", gpuNode, `{"spec":{"taints":null}}`, "taints")
		c.allows(t, "gpu-kubelet", gpuNode, setLabel("rack", `"8"`))
		c.allows(t, "gpu-kubelet", gpuNode, setLabel("site", `"south"`))
	})

	t.Run("a narrow client labels its own Node as a stock worker does, and no more", func(t *testing.T) {
		c.kubectl(t, "gpu-client", "label", "node", "g0", "--overwrite", "juju-application=gpu", "juju.io/cloud=ec2", "topology.kubernetes.io/zone=a")
		c.kubectl(t, "gpu-client", "label", "node", "g0", "juju.io/cloud-")
		assert.Contains(t, c.kubectl(t, "gpu-client", "get", "node", "g0", "-o=jsonpath={.metadata.labels}"), `"juju-application":"gpu"`)
		c.refuses(t, "gpu-client", vmNode, setLabel("rack", `"1"`), "own Node is g0")
		c.refuses(t, "gpu-client", gpuNode, `{"spec":{"taints":null}}`, "cannot change taints")
		for key, value := range map[string]string{
			"tier": "null", "site": `"north"`, pools.ApplicationLabel: `"vm"`,
			"node-role.kubernetes.io/control-plane": `""`, "pci.node-restriction.kubernetes.io/ok": `"true"`,
		} {
			c.refuses(t, "gpu-client", gpuNode, setLabel(key, value), "cannot change label "+key)
		}
		code, _ := c.do(t, "gpu-client", http.MethodGet, "/api/v1/secrets", "")
		assert.Equal(t, http.StatusForbidden, code)
	})

	t.Run("Nodes that exist keep working while the daemon is down", func(t *testing.T) {
		c.daemon.Close()
		c.allows(t, "gpu-kubelet", gpuNode+"/status", `{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`)
		c.allows(t, "gpu-kubelet", gpuNode, `{"metadata":{"annotations":{"csi.volume.kubernetes.io/nodeid":"{}"}}}`)
		c.allows(t, "vm-client", gpuNode, setLabel("rack", `"9"`))
		c.allows(t, c.AdminToken, vmNode, `{"metadata":{"labels":null,"annotations":null}}`)
		c.allows(t, "vm-kubelet", vmNode+"/status", `{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`)

		code, _ := c.do(t, c.AdminToken, http.MethodDelete, vmNode, "")
		require.Equal(t, http.StatusOK, code)
		code, body := c.do(t, "vm-kubelet", http.MethodPost, "/api/v1/nodes", `{"metadata":{"name":"v0"}}`)
		assert.Equal(t, http.StatusInternalServerError, code, "no Node registers without its taints: %s", body)
		code, _ = c.do(t, "gpu-client", http.MethodPatch, gpuNode, setLabel("tier", "null"))
		assert.Equal(t, http.StatusInternalServerError, code)
	})
}
