package kube_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/apiserver"
)

const bindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"

// cluster is a real API server, and a client whose requests are recorded.
type cluster struct {
	*kube.Client
	server   *apiserver.Server
	network  http.RoundTripper
	requests []string
}

func (c *cluster) RoundTrip(r *http.Request) (*http.Response, error) {
	c.requests = append(c.requests, r.Method)
	return c.network.RoundTrip(r)
}

// writes returns the methods of the writes since it was last called.
func (c *cluster) writes() []string {
	writes := slices.DeleteFunc(c.requests, func(method string) bool { return method == http.MethodGet })
	c.requests = nil
	return writes
}

// do makes a request behind the client's back.
func (c *cluster) do(t *testing.T, method, path, body string) string {
	t.Helper()
	code, answer, err := c.server.Do(t.Context(), c.server.AdminToken, method, path, body)
	require.NoError(t, err)
	require.Less(t, code, 300, "%s", answer)
	return string(answer)
}

func TestOnARealAPIServer(t *testing.T) {
	server, err := apiserver.Start(t.Context(), apiserver.Config{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	c := &cluster{server: server, network: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: server.CA.Pool()}}}
	c.Client, err = kube.New(server.URL, nil, token.Value(server.AdminToken), c)
	require.NoError(t, err)

	for name, test := range map[string]func(*testing.T, *cluster){
		"ready only with a good token":          testReady,
		"own manifests settle and are repaired": testEnsure,
		"a set loses what is no longer in it":   testPrune,
		"objects made by create are taken over": testTakeOver,
		"a new kind can be used at once":        testNewKind,
		"a Node edit survives a race":           testEditNode,
		"listed Nodes are as read one by one":   testListNodes,
		"long lists come whole":                 testSecrets,
		"the lease names its host":              testLeases,
		"an operator's manifest is applied":     testApply,
	} {
		c.writes()
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
}

func testReady(t *testing.T, c *cluster) {
	assert.NoError(t, c.Ready(t.Context()))
	stranger, err := kube.New(c.server.URL, c.server.CA.Cert, "not-a-known-token", nil)
	require.NoError(t, err)
	err = stranger.Ready(t.Context())
	assert.ErrorIs(t, err, errors.Unauthorized)
	assert.NotContains(t, err.Error(), "not-a-known-token")
}

func testEditNode(t *testing.T, c *cluster) {
	c.do(t, "POST", "/api/v1/nodes", `{"metadata":{"name":"n1","labels":{"old":""}}}`)
	stale, err := c.Node(t.Context(), "n1")
	require.NoError(t, err)
	c.do(t, "PATCH", "/api/v1/nodes/n1", `{"spec":{"taints":[{"key":"theirs","effect":"NoExecute","timeAdded":"2026-01-02T03:04:05Z"}]}}`)

	ours := kube.Taint{Taint: label.Taint{Key: "ours", Effect: label.NoSchedule}}
	edit := func(n kube.Node) kube.Node {
		n.Labels = map[string]string{"new": ""}
		if !slices.Contains(n.Spec.Taints, ours) {
			n.Spec.Taints = append(slices.Clone(n.Spec.Taints), ours)
		}
		return n
	}
	require.NoError(t, c.EditNode(t.Context(), stale, edit))
	node, err := c.Node(t.Context(), "n1")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"new": ""}, node.Labels)
	theirs := kube.Taint{Taint: label.Taint{Key: "theirs", Effect: label.NoExecute}, TimeAdded: "2026-01-02T03:04:05Z"}
	assert.Equal(t, []kube.Taint{theirs, ours}, node.Spec.Taints)

	c.writes()
	require.NoError(t, c.EditNode(t.Context(), node, edit))
	assert.Empty(t, c.writes())

	assert.ErrorIs(t, c.DeleteNode(t.Context(), stale), kube.Conflict)
	require.NoError(t, c.DeleteNode(t.Context(), node))
	assert.NoError(t, c.EditNode(t.Context(), stale, edit), "a Node that has gone needs nothing")
}

func testSecrets(t *testing.T, c *cluster) {
	const count = 260
	require.NoError(t, c.CreateNamespace(t.Context(), "many"))
	assert.ErrorIs(t, c.CreateNamespace(t.Context(), "many"), errors.AlreadyExists)
	for i := range count {
		c.do(t, "POST", "/api/v1/namespaces/many/secrets", fmt.Sprintf(`{"metadata":{"name":"s%03d"},"stringData":{"n":"%[1]d"}}`, i))
	}
	for range 2 {
		require.NoError(t, c.DeleteSecret(t.Context(), "many", "s000"))
	}
	c.writes()
	secrets, err := c.Secrets(t.Context(), "many")
	require.NoError(t, err)
	require.Len(t, secrets, count-1)
	assert.Equal(t, "259", string(secrets[count-2].Data["n"]))
	assert.Len(t, c.requests, 2, "one request for each page")
}

func testLeases(t *testing.T, c *cluster) {
	hostname, err := os.Hostname()
	require.NoError(t, err)
	require.EventuallyWithT(t, func(poll *assert.CollectT) {
		leases, err := c.Leases(t.Context())
		require.NoError(poll, err)
		require.Len(poll, leases, 1)
		assert.Equal(poll, hostname, leases[0].Hostname)
		assert.True(poll, strings.HasPrefix(leases[0].Holder, leases[0].Name+"_"))
		assert.WithinDuration(poll, time.Now(), leases[0].Renewed, time.Hour)
	}, time.Minute, 100*time.Millisecond)
}

func testApply(t *testing.T, c *cluster) {
	apply := func(manifest string) (kube.Outcome, error) {
		objects, err := kube.ParseManifest([]byte(manifest))
		require.NoError(t, err)
		return c.Apply(t.Context(), objects[0])
	}
	const policy = `{"apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicy","metadata":{"name":"p"},"spec":{%q:[%q]}}`
	for _, step := range []struct {
		policyType string
		want       kube.Outcome
	}{{"Ingress", kube.Created}, {"Ingress", kube.Unchanged}, {"Egress", kube.Configured}} {
		outcome, err := apply(fmt.Sprintf(policy, "policyTypes", step.policyType))
		require.NoError(t, err)
		assert.Equal(t, step.want, outcome)
	}
	assert.Contains(t, c.do(t, "GET", "/apis/networking.k8s.io/v1/namespaces/default/networkpolicies/p", ""), "Egress")

	_, err := apply(fmt.Sprintf(policy, "policyTipes", "Egress"))
	assert.ErrorContains(t, err, "policyTipes")
	_, err = apply(`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w"}}`)
	assert.EqualError(t, err, "cannot apply widget.example.com/w: the cluster has no kind Widget in example.com/v1")
}

func testListNodes(t *testing.T, c *cluster) {
	const pastAPage = 251
	for i := range pastAPage {
		c.do(t, http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": "z-%03d"}}`, i))
	}
	c.do(t, http.MethodPost, "/api/v1/nodes", `{"metadata": {"name": "zz", "labels": {"a": "b", "c": ""}, "annotations": {"d": "é"}},
		"spec": {"taints": [{"key": "k", "value": "v", "effect": "NoExecute", "timeAdded": "2026-03-01T09:00:00Z"}]},
		"status": {"conditions": [{"type": "Ready", "status": "True"}], "images": [{"names": ["pause"]}]}}`)
	all, err := c.Nodes(t.Context())
	require.NoError(t, err)
	require.Greater(t, len(all), pastAPage)
	last, err := c.Node(t.Context(), "zz")
	require.NoError(t, err)
	assert.Equal(t, last, all[len(all)-1])
	assert.True(t, last.Ready())
	bare, err := c.NodesMetadata(t.Context())
	require.NoError(t, err)
	require.Greater(t, len(bare), pastAPage)
	assert.Equal(t, kube.Node{Meta: last.Meta}, bare[len(bare)-1])

	stranger, err := kube.New(c.server.URL, nil, "unknown", c)
	require.NoError(t, err)
	_, err = stranger.Nodes(t.Context())
	assert.ErrorIs(t, err, errors.Unauthorized)
	assert.EqualError(t, err, "cannot list Nodes: Unauthorized")
}
