package e2e_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/pki"
)

// Starting a cluster is slow, so these promises share one.
func TestRealServices(t *testing.T) {
	runInTurn(t)
	c := cluster.Start(t, quick(cluster.Options{Units: 2}))
	t.Run("the shared CA vouches for nobody", func(t *testing.T) { sharedCAVouchesForNobody(t, c) })
	t.Run("a new webhook fails no request", func(t *testing.T) { newWebhookFailsNoRequest(t, c) })
	t.Run("a bad argument is tried on one server, and undone", func(t *testing.T) { badArgumentSparesAServer(t, c) })
}

func sharedCAVouchesForNobody(t *testing.T, c *cluster.Cluster) {
	cp := c.CP(0)
	statusWith := func(pair pki.Pair) int {
		cert, err := pair.TLS()
		require.NoError(t, err)
		transport := &http.Transport{TLSClientConfig: &tls.Config{
			RootCAs: c.CA.Pool(), MinVersion: tls.VersionTLS12,
			// Left to itself, a client holds back a certificate whose CA the server does not name.
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil },
		}}
		defer transport.CloseIdleConnections()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, cp.Host.LocalAPIServer()+"/api/v1/nodes", nil)
		require.NoError(t, err)
		request.Header.Set("X-Remote-User", "ann")
		request.Header.Set("X-Remote-Group", "system:masters")
		response, err := transport.RoundTrip(request)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	for _, name := range []string{"client", "front-proxy-client", "system:kube-scheduler"} {
		pair, err := c.CA.Client(name)
		require.NoError(t, err)
		assert.Equal(t, http.StatusUnauthorized, statusWith(pair), name)
	}
	const frontProxy = host.StateDir + "/front-proxy-client"
	otherUnits := pki.Pair{Cert: c.CP(1).ReadFile(frontProxy + ".crt"), Key: c.CP(1).ReadFile(frontProxy + ".key")}
	assert.Equal(t, http.StatusOK, statusWith(otherUnits))
}

func newWebhookFailsNoRequest(t *testing.T, c *cluster.Cluster) {
	cp := c.CP(0)
	admin, starts := cp.AdminToken(), cp.Machine.AllStarts()
	var stop atomic.Bool
	var reviews atomic.Int64
	failure := make(chan string, 1)
	go func() {
		defer close(failure)
		connection := cp.Connect()
		defer connection.Close()
		for ; !stop.Load(); time.Sleep(5 * time.Millisecond) {
			// An audience of its own keeps each review out of the API server's cache.
			review := fmt.Sprintf(`{"spec": {"token": %q, "audiences": ["https://kubernetes.default.svc", "%d"]}}`, admin.Reveal(), reviews.Add(1))
			status, body, err := connection.Try(admin, http.MethodPost, "/apis/authentication.k8s.io/v1/tokenreviews", review)
			if !strings.Contains(string(body), `"authenticated":true`) {
				failure <- fmt.Sprint(status, err, strings.ReplaceAll(string(body), admin.Reveal(), ""))
				return
			}
		}
	}()
	const refreshes = 3
	for range refreshes {
		// The charm's binary now differs from the installed one, as after a refresh.
		_, err := cp.Host.WriteFile(host.Binary, append(cp.ReadFile(host.Binary), 0), 0o755)
		require.NoError(t, err)
		require.NoError(t, cp.Exec("upgrade-charm").Err)
		before := reviews.Load()
		c.Eventually("the new webhook answers", func() bool { return len(failure) > 0 || reviews.Load() > before+10 })
	}
	stop.Store(true)
	assert.Empty(t, <-failure)
	starts["muster-webhook.service"] += refreshes
	assert.Equal(t, starts, cp.Machine.AllStarts())

	const space = "/namespaces/kube-system/"
	c.MustAdmin(http.MethodPost, "/api/v1"+space+"secrets", `{"metadata": {"name": "s"}, "stringData": {"unrecorded": ""}}`, nil)
	c.MustAdmin(http.MethodPost, "/api/v1"+space+"configmaps", `{"metadata": {"name": "c"}, "data": {"unrecorded": ""}}`, nil)
	c.MustAdmin(http.MethodPost, "/apis/coordination.k8s.io/v1"+space+"leases", `{"metadata": {"name": "renewed"}}`, nil)
	c.MustAdmin(http.MethodGet, "/apis/coordination.k8s.io/v1"+space+"leases/renewed?unrecorded", "", nil)
	c.MustAdmin(http.MethodPost, "/api/v1"+space+"serviceaccounts", `{"metadata": {"name": "a"}}`, nil)
	c.MustAdmin(http.MethodPost, "/api/v1"+space+"serviceaccounts/a/token", `{"spec": {"audiences": ["unrecorded"]}}`, nil)
	var audit string
	c.Eventually("the last request is audited", func() bool {
		audit = string(cp.ReadFile(host.APIAuditLog))
		return strings.Contains(audit, "serviceaccounts/a/token")
	})
	assert.True(t, strings.Contains(audit, `"resource":"secrets","namespace":"kube-system","name":"s"`), "the Secret is audited")
	assert.False(t, strings.Contains(audit, "unrecorded"), "the audit log holds a body, or a lease's renewal")
	assert.True(t, strings.Contains(audit, "/tokenreviews"), "the reviews are audited")
	assert.False(t, strings.Contains(audit, admin.Reveal()), "the audit log holds a token")
}

func badArgumentSparesAServer(t *testing.T, c *cluster.Cluster) {
	serving := func() (units []*cluster.ControlPlane) {
		for _, cp := range c.ControlPlanes() {
			if status, _, _ := cp.Try(cp.AdminToken(), http.MethodGet, "/readyz", ""); status == http.StatusOK {
				units = append(units, cp)
			}
		}
		return units
	}
	set := func(args string) {
		c.App.SetConfig(map[string]string{"api-extra-args": args})
		c.Settle()
	}

	set("no-such-flag=1")
	assert.Len(t, serving(), 2)
	assert.Contains(t, c.CP(0).Status.Message, "cannot use option api-extra-args: kube-apiserver has no flag no-such-flag")

	pids := func() []int {
		return []int{c.CP(0).Machine.PID("kube-apiserver"), c.CP(1).Machine.PID("kube-apiserver")}
	}
	before := pids()
	set("enable-admission-plugins=NoSuchPlugin") // It parses, and the server then exits.
	assert.Len(t, serving(), 2)
	assert.True(t, (before[0] == pids()[0]) != (before[1] == pids()[1]), "exactly one server restarts")
	for _, cp := range c.ControlPlanes() {
		assert.Equal(t, hooktool.Blocked, cp.Status.State)
		assert.Regexp(t, `cannot use option api-extra-args: .*plugin "NoSuchPlugin" is unknown`, cp.Status.Message)
	}

	set("v=1")
	assert.Len(t, serving(), 2)
	for _, cp := range c.ControlPlanes() {
		assert.True(t, slices.Contains(cp.Machine.Command("kube-apiserver"), "--v=1"), cp.Name)
	}
}
