package e2e_test

import (
	"crypto/tls"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/stock"
)

func requireWorkersAuthenticate(t *testing.T, cp *cluster.ControlPlane, workers ...*charms.Worker) {
	t.Helper()
	for _, w := range workers {
		who := stock.Who(cp, map[string]token.Value{"kubelet": w.Kubelet, "proxy": w.Proxy, "client": w.Client})
		require.Len(t, who, 3, "%s on %s", w, cp)
		require.Equal(t, w.User(), who["kubelet"].User)
	}
}

func TestATakeoverAndTheWayBack(t *testing.T) {
	runInTurn(t)
	site := stock.Deploy(t, stock.Options{Options: cluster.Options{Mode: cluster.Packed, Thrifty: true, Name: "kubernetes-control-plane", Units: 2}, Encrypted: true})
	metal, vm := site.AddPool("metal", 1), site.AddPool("vm", 1)
	vm.Schemas = []int{0, 1}
	site.Vault, _ = site.AddVault(1)
	site.Settle()
	leader, follower, workers := site.CP(0), site.CP(1), []*charms.Worker{metal.Worker(0), vm.Worker(0)}
	old := site.Age()
	old["pod"] = serviceAccountToken(site.Cluster)
	were, admin := stock.Who(leader, old), leader.AdminToken()
	require.Len(t, were, len(old))
	starts := []int{leader.Machine.Starts(stock.APIServerUnit), follower.Machine.Starts(stock.APIServerUnit)}
	sharedCA := strings.TrimSpace(string(site.CA.Cert))
	site.Eventually("the shared CA vouches for a front proxy", func() bool { return strings.Contains(frontProxyTrust(site.Cluster), sharedCA) })

	// The follower goes first. Its API server has yet to see the old tokens, so
	// it has to ask what now stands in the stock webhook's place.
	leader.HoldCharm()
	site.Follow("../../docs/how-to/take-over.md", "Refresh")
	require.Contains(t, follower.Machine.Command(stock.WebhookUnit), "serve")
	require.Equal(t, were, stock.Who(leader, old))
	mixed := stock.Who(follower, old)
	mixed["row"] = were["row"] // Only the leader's file has that one.
	require.Equal(t, were, mixed)
	workers = append(workers, metal.Add())
	site.Settle()
	site.Eventually("the follower accepts what the stock leader has minted", func() bool {
		return len(stock.Who(follower, map[string]token.Value{"": workers[2].Kubelet})) == 1
	})

	leader.ReleaseCharm()
	site.Settle()
	site.WaitActive()
	for i, cp := range site.ControlPlanes() {
		assert.Equal(t, were, stock.Who(cp, old), cp.Name)
		assert.Equal(t, starts[i]+1, cp.Machine.Starts(stock.APIServerUnit), "restarts of %s", cp)
		assert.False(t, cp.Machine.Active(stock.WebhookUnit))
		requireWorkersAuthenticate(t, cp, workers...)
	}
	assert.False(t, slices.ContainsFunc(workers, func(w *charms.Worker) bool { return !w.Kubelet.IsMuster() }))
	assert.Equal(t, old["made-by-hand"], site.SecretTokens()["made-by-hand"], "encrypted Secrets can be read")
	ownCA := strings.TrimSpace(string(leader.ReadFile(host.StateDir + "/front-proxy-ca.crt")))
	site.Eventually("Muster's CA vouches for a front proxy", func() bool { return strings.Contains(frontProxyTrust(site.Cluster), ownCA) })
	assert.NotContains(t, frontProxyTrust(site.Cluster), sharedCA)

	_, id, _ := strings.Cut(leader.Status.Message, "token-id=")
	id, _, _ = strings.Cut(id, ";")
	site.Follow("../../docs/how-to/take-over.md", "Retire the old tokens", "<id>", id)
	site.MustRun("user-delete", juju.Params{"name": "bob"})
	dead := map[string]token.Value{"admin": admin, "bob": old["made-by-hand"]}
	site.Follow("../../docs/how-to/go-back.md", "Prepare")
	for _, cp := range site.ControlPlanes() {
		require.Contains(t, cp.Status.Message, "ready for the stock charm")
	}
	site.Follow("../../docs/how-to/go-back.md", "Refresh")
	site.Follow("../../docs/how-to/go-back.md", "Clean up")
	for _, cp := range site.ControlPlanes() {
		require.Equal(t, hooktool.Status{State: hooktool.Active, Message: "Ready"}, cp.Status)
		assert.Empty(t, stock.Who(cp, dead), cp.Name)
		who := stock.Who(cp, old)
		for _, name := range []string{"pod", "row", "auth-ann-1111111111"} {
			assert.Equal(t, were[name], who[name], "%s on %s", name, cp)
		}
		requireWorkersAuthenticate(t, cp, workers...)
	}
	status, body := follower.Do(workers[0].Kubelet, http.MethodPost, "/api/v1/nodes", `{"metadata": {"name": "`+strings.ToLower(workers[0].Hostname)+`"}}`)
	assert.Equal(t, http.StatusCreated, status, string(body))
}

// serviceAccountToken returns a token such as a pod has.
func serviceAccountToken(c *cluster.Cluster) token.Value {
	const accounts = "/api/v1/namespaces/kube-system/serviceaccounts"
	var request struct{ Status struct{ Token string } }
	c.MustAdmin(http.MethodPost, accounts, `{"metadata": {"name": "pod"}}`, nil)
	c.MustAdmin(http.MethodPost, accounts+"/pod/token", `{"spec": {"expirationSeconds": 7200}}`, &request)
	return token.Value(request.Status.Token)
}

// frontProxyTrust returns the CAs that extension API servers are told to trust.
func frontProxyTrust(c *cluster.Cluster) string {
	var found struct {
		Items []struct{ Data map[string]string }
	}
	c.MustAdmin(http.MethodGet, "/api/v1/namespaces/kube-system/configmaps?fieldSelector=metadata.name=extension-apiserver-authentication", "", &found)
	if len(found.Items) == 0 {
		return ""
	}
	return found.Items[0].Data["requestheader-client-ca-file"]
}

func TestATakeoverMendsAnOverwrittenRowAndEndsCertificateLogins(t *testing.T) {
	runInTurn(t)
	site := stock.Deploy(t, stock.Options{Options: cluster.Options{Mode: cluster.Packed, Thrifty: true}, TokenFile: true})
	first := site.AddPool("metal", 1).Worker(0)
	site.Settle()
	second := site.AddPool("vm", 1).Worker(0)
	site.Settle()
	cp, old := site.Leader(), map[string]token.Value{"overwritten": first.Kubelet}
	for _, row := range cp.Rows() {
		old[row.User] = row.Token
	}
	were, starts := stock.Who(cp, old), cp.Machine.Starts(stock.APIServerUnit)
	require.NotContains(t, were, "overwritten")
	require.Equal(t, "kubelet-0", were[second.User()].UID)

	require.Equal(t, http.StatusOK, callWithCertificate(t, site.Cluster, "ann"))

	site.Refresh()
	site.Settle()
	site.WaitActive()
	requireWorkersAuthenticate(t, cp, first, second)
	assert.Equal(t, were, stock.Who(cp, old))
	assert.Equal(t, starts+1, cp.Machine.Starts(stock.APIServerUnit))

	assert.Equal(t, http.StatusUnauthorized, callWithCertificate(t, site.Cluster, "ann"))
	assert.Contains(t, cp.Status.Message, "certificates no longer log in as ann: ")
	site.App.SetConfig(map[string]string{"api-extra-args": "client-ca-file=" + cp.Host.Path(host.CACert)})
	site.Settle()
	site.WaitActive()
	assert.Equal(t, http.StatusOK, callWithCertificate(t, site.Cluster, "ann"))
	assert.NotContains(t, cp.Status.Message, "certificates no longer")
}

// callWithCertificate logs in with a certificate such as any worker can have of the shared CA.
func callWithCertificate(t *testing.T, c *cluster.Cluster, name string) (status int) {
	t.Helper()
	pair, err := c.CA.Client(name)
	require.NoError(t, err)
	certificate, err := pair.TLS()
	require.NoError(t, err)
	offer := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	client := http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: c.CA.Pool(), GetClientCertificate: offer}, DisableKeepAlives: true,
	}}
	response, err := client.Get(c.Leader().Host.LocalAPIServer() + "/api")
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}
