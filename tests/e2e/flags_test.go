package e2e_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
)

// loneServer is one unit with a real API server, whose options the tests change.
type loneServer struct {
	*cluster.Cluster
	cp *cluster.ControlPlane
}

func TestChangingTheOptionsOfARealServer(t *testing.T) {
	runInTurn(t)
	c := cluster.Start(t, quick(cluster.Options{Unwatched: true}))
	s := loneServer{c, c.CP(0)}
	t.Run("extra arguments mean what the operator meant", s.extraArguments)
	t.Run("the range of Services grows, and strands none", s.serviceRanges)
	t.Run("a flag that stops the server is undone", s.fatalFlags)
}

func (s loneServer) set(option, value string) {
	s.App.SetConfig(map[string]string{option: value})
	s.Settle()
}

func (s loneServer) requireActive(t *testing.T) {
	t.Helper()
	require.Equal(t, hooktool.Active, s.cp.Status.State, s.cp.Status.Message)
}

// serviceAccountToken returns a new token, and its claims.
func (s loneServer) serviceAccountToken(t *testing.T) (token.Value, string) {
	var request struct{ Status struct{ Token string } }
	s.MustAdmin(http.MethodPost, "/api/v1/namespaces/default/serviceaccounts/default/token", `{"spec": {}}`, &request)
	claims, err := base64.RawURLEncoding.DecodeString(strings.Split(request.Status.Token, ".")[1])
	require.NoError(t, err)
	return token.Value(request.Status.Token), string(claims)
}

func (s loneServer) extraArguments(t *testing.T) {
	worker := s.AddPool("vm", 1).Worker(0)
	s.MustAdmin(http.MethodPost, "/api/v1/namespaces/default/serviceaccounts", `{"metadata": {"name": "default"}}`, nil)
	first, _ := s.serviceAccountToken(t)
	s.set("api-extra-args", "service-account-issuer=https://old.example.test")
	old, _ := s.serviceAccountToken(t)

	const authorizers = "/etc/authorizers.yaml"
	s.cp.WriteFile(authorizers, []byte(`apiVersion: apiserver.config.k8s.io/v1
kind: AuthorizationConfiguration
authorizers: [{type: Node, name: node}, {type: RBAC, name: rbac}]`))
	s.set("api-extra-args", "enable-admission-plugins=AlwaysPullImages authorization-config="+s.cp.Host.Path(authorizers)+
		" service-account-issuer=https://new.example.test service-account-issuer=https://old.example.test")
	s.requireActive(t)

	var pod struct {
		Spec struct {
			Containers []struct{ ImagePullPolicy string }
		}
	}
	s.MustAdmin(http.MethodPost, "/api/v1/namespaces/default/pods?dryRun=All",
		`{"metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a:1", "imagePullPolicy": "Never"}]}}`, &pod)
	assert.Equal(t, "Always", pod.Spec.Containers[0].ImagePullPolicy)
	status, answer := s.cp.Do(worker.Kubelet, http.MethodPost, "/api/v1/nodes", `{"metadata": {"name": "another"}}`)
	assert.Equal(t, http.StatusForbidden, status)
	assert.Contains(t, string(answer), "is not allowed to modify node")

	_, claims := s.serviceAccountToken(t)
	assert.Contains(t, claims, `"iss":"https://new.example.test"`)
	for _, earlier := range []token.Value{first, old} {
		status, _ := s.cp.Do(earlier, http.MethodGet, "/version", "")
		assert.Equal(t, http.StatusOK, status)
	}
	assert.Contains(t, s.cp.Machine.Command("kube-apiserver"), "--authorization-config="+s.cp.Host.Path(authorizers))
	status, _ = s.cp.Do(worker.Kubelet, http.MethodGet, "/api/v1/secrets", "")
	assert.Equal(t, http.StatusForbidden, status)
}

func (s loneServer) fatalFlags(t *testing.T) {
	good := s.cp.Machine.Command("kube-apiserver")
	for args, complaint := range map[string]string{
		"feature-gates=NoSuchGate=true":               "unrecognized feature gate: NoSuchGate",
		"admission-control-config-file=/no/such/file": "no such file or directory",
	} {
		s.set("api-extra-args", args)
		assert.Equal(t, hooktool.Blocked, s.cp.Status.State)
		assert.Contains(t, s.cp.Status.Message, "cannot use option api-extra-args")
		assert.Contains(t, s.cp.Status.Message, complaint)
		assert.Equal(t, good, s.cp.Machine.Command("kube-apiserver"))
		s.MustAdmin(http.MethodGet, "/readyz", "", nil)

		starts := s.cp.Machine.Starts("kube-apiserver")
		s.UpdateStatus()
		assert.Equal(t, starts, s.cp.Machine.Starts("kube-apiserver"), "it was tried again")
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+host.LocalAddress(s.cp.Host.Ports.Metrics)+"/metrics", nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(metrics), `muster_change_undone{service="kube-apiserver"} 1`)
	assert.NotContains(t, string(metrics), "muster_restart_pending")
}

func (s loneServer) serviceRanges(t *testing.T) {
	const services, first, wider = "/api/v1/namespaces/default/services", "10.152.183.0/24", "10.152.182.0/23"
	create := func(name, address string) {
		t.Helper()
		s.Eventually("a Service can have "+address, func() bool {
			status, _ := s.Admin(http.MethodPost, services,
				fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {"clusterIP": %q, "ports": [{"port": 80}]}}`, name, address))
			return status == http.StatusCreated
		})
	}
	assertCertified := func() {
		t.Helper()
		block, _ := pem.Decode(s.cp.ReadFile(host.ServerCert))
		certificate, err := x509.ParseCertificate(block.Bytes)
		require.NoError(t, err)
		assert.NoError(t, certificate.VerifyHostname("10.152.183.1"))
	}

	starts := s.cp.Machine.Starts("kube-apiserver")
	s.set("service-cidr", "10.200.0.0/24")
	assert.Contains(t, s.cp.Status.Message, "cannot use option service-cidr: it would strand the Services in "+first+": set it back, widen it as in "+wider)
	assert.Equal(t, starts, s.cp.Machine.Starts("kube-apiserver"))
	assertCertified()

	s.set("service-cidr", wider)
	s.requireActive(t)
	create("wide", "10.152.182.77")
	assertCertified()

	s.set("service-cidr", first)
	assert.Contains(t, s.cp.Status.Message, "Services outside "+first+": default/wide")
	s.MustAdmin(http.MethodDelete, services+"/wide", "", nil)
	s.UpdateStatus()
	s.requireActive(t)
	assert.Contains(t, s.cp.Machine.Command("kube-apiserver"), "--service-cluster-ip-range="+first)

	s.set("service-cidr", first+",fd00:10::/112")
	s.requireActive(t)
	create("six", "fd00:10::77")
}
