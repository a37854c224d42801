package e2e_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/pki"
)

const (
	defaultNamespace = "/api/v1/namespaces/default"
	legacySecret     = defaultNamespace + "/secrets/ci"
)

// keyUsers are all who depend on a key of Muster's.
type keyUsers struct {
	*cluster.Cluster
	t      *testing.T
	worker *charms.Worker
	// tokens are the service-account tokens that must keep working, by what they are.
	tokens map[string]token.Value
}

func TestARoutineRotationOfEveryKeyFailsNoRequest(t *testing.T) {
	runFirst(t)
	// The scheduler stands in for an extension API server. By default it exits when a
	// slow restart costs it its lease, and if it then finds no API, trusts no front proxy.
	config := map[string]string{
		"scheduler-extra-args": "leader-elect=false authentication-tolerate-lookup-failure=false",
		// The controller manager would likewise start afresh with each API server.
		"controller-manager-extra-args": "leader-elect-lease-duration=60s leader-elect-renew-deadline=50s leader-elect-retry-period=5s",
	}
	c := cluster.Start(t, quick(cluster.Options{Units: 2, Controllers: true, Unwatched: true, Config: config}))
	metal := c.AddPool("metal", 1)
	c.Settle()
	k := keyUsers{Cluster: c, t: t, worker: metal.Worker(0), tokens: map[string]token.Value{}}
	k.createAccount()
	oldLegacy, oldProxy, before := k.legacyToken(), frontProxyOf(c.CP(0)), c.CP(0).Keys()
	k.tokens["a pod's token from before"], k.tokens["a copy of the Secret's token"] = k.podToken(c.CP(0)), oldLegacy
	allowReviews(c, k.worker.Client)
	c.Eventually("every request works", func() bool { return len(k.failures()) == 0 })

	// Only hooks change keys, and each leaves its server ready, so this tries every state that a client can meet.
	var failures []string
	probing := true
	c.AfterHook(func(r *juju.Record) {
		if probing && len(r.Writes) > 0 {
			for _, failure := range k.failures() {
				failures = append(failures, fmt.Sprintf("after %s: %s", r, failure))
			}
		}
	})
	p := newOperator(t, c).open(t, "rotate-keys.md", "juju")
	p.substitute("kubernetes-control-plane/", "cp/")
	assert.Contains(t, p.next("dry-run=true"), "stop working 25 hours after")
	assert.Contains(t, p.next("rotate-keys key=all"), "ledger.json")
	// The pauses of a minute pass on the real clock, and each step restarts both servers.
	busy := func(key cluster.Key) bool {
		return key.WaitingFor != "" && (keyring.Name(key.Name).Purpose().Grace < time.Hour || !strings.Contains(key.WaitingFor, "to be renewed"))
	}
	for round := 0; slices.ContainsFunc(c.Leader().Keys(), busy); round++ {
		require.Less(t, round, 60, "the rotation does not end: %v", c.Leader().Keys())
		time.Sleep(max(k.pauseLeft(), 2*time.Second))
		c.UpdateStatus()
	}
	probing = false
	assert.Empty(t, failures)
	assert.Regexp(t, `service-account +\w+ +retiring`, p.next("list-keys"))
	for _, key := range c.CP(1).Keys() {
		isOld := slices.ContainsFunc(before, func(old cluster.Key) bool { return old.ID == key.ID })
		assert.Equal(t, key.State != "active", isOld, "%+v", key)
	}
	assert.Contains(t, p.next("ledger.json")+p.read(t, "ledger.json"), `"sealed"`)

	k.tokens["the Secret's new token"] = k.legacyToken()
	assert.NotEqual(t, oldLegacy, k.legacyToken())
	assert.Empty(t, k.failures())
	old, _ := c.CP(1).Review(oldLegacy)
	reissued, _ := c.CP(1).Review(k.legacyToken())
	assert.Equal(t, "system:serviceaccount:default:ci", old.User)
	assert.Equal(t, reissued, old)

	assert.Error(t, k.extensionsTrust(oldProxy))
	for _, cp := range c.ControlPlanes() {
		assert.Equal(t, http.StatusUnauthorized, k.asFrontProxy(oldProxy, cp.Host.LocalAPIServer()+"/api/v1/nodes"), cp.Name)
	}
	// The scheduler has not restarted, and learns whom to trust as an extension API server does.
	scheduler := "https://" + host.LocalAddress(c.CP(0).Host.Ports.Scheduler) + "/metrics"
	c.Eventually("the scheduler trusts only the new front proxy", func() bool {
		status := k.asFrontProxy(oldProxy, scheduler)
		return (status == http.StatusUnauthorized || status == http.StatusForbidden) && k.asFrontProxy(frontProxyOf(c.CP(1)), scheduler) == http.StatusOK
	})

	c.MustAdmin(http.MethodDelete, legacySecret, "", nil)
	c.UpdateStatus()
	c.Eventually("the old token has gone with its Secret", func() bool {
		return strings.Contains(fmt.Sprint(reviewAfresh(c.CP(1), k.worker.Client, oldLegacy)), errRefused.Error())
	})
}

// pauseLeft returns how long it is until every pause of less than an hour has passed.
func (k keyUsers) pauseLeft() (left time.Duration) {
	for _, standing := range (state.Record[map[keyring.Name]keyring.Standing]{Path: host.KeysFile}).Get(k.Leader().Host) {
		if until := time.Until(standing.Resumes); until < time.Hour {
			left = max(left, until)
		}
	}
	return left
}

func (k keyUsers) createAccount() {
	k.MustAdmin(http.MethodPost, defaultNamespace+"/serviceaccounts", `{"metadata":{"name":"ci"}}`, nil)
	k.MustAdmin(http.MethodPost, defaultNamespace+"/pods",
		`{"metadata":{"name":"ci"},"spec":{"serviceAccountName":"ci","containers":[{"name":"pause","image":"pause"}]}}`, nil)
	k.MustAdmin(http.MethodPost, defaultNamespace+"/secrets",
		`{"metadata":{"name":"ci","annotations":{"kubernetes.io/service-account.name":"ci"}},"type":"kubernetes.io/service-account-token"}`, nil)
	k.Eventually("the controller manager has filled in the Secret", func() bool { return k.legacyToken() != "" })
}

func (k keyUsers) legacyToken() token.Value {
	var secret struct{ Data struct{ Token []byte } }
	k.MustAdmin(http.MethodGet, legacySecret, "", &secret)
	return token.Value(secret.Data.Token)
}

// podToken asks a server for a token as a kubelet does.
func (k keyUsers) podToken(cp *cluster.ControlPlane) token.Value {
	answer, err := answerOf(cp.Try(cp.AdminToken(), http.MethodPost, defaultNamespace+"/serviceaccounts/ci/token",
		`{"spec":{"boundObjectRef":{"apiVersion":"v1","kind":"Pod","name":"ci"}}}`))
	require.NoError(k.t, err, cp.Name)
	var request struct{ Status struct{ Token string } }
	require.NoError(k.t, json.Unmarshal(answer, &request))
	return token.Value(request.Status.Token)
}

// failures tries what each unit signs or presents on every unit.
func (k keyUsers) failures() (failures []string) {
	note := func(err error, what string, on *cluster.ControlPlane) {
		if err != nil {
			failures = append(failures, fmt.Sprintf("%s, on %s: %v", what, on, err))
		}
	}
	for _, cp := range k.ControlPlanes() {
		k.tokens["a pod's token from "+cp.Name] = k.podToken(cp)
	}
	for _, cp := range k.ControlPlanes() {
		for what, tok := range k.tokens {
			note(reviewAfresh(cp, k.worker.Client, tok), what, cp)
		}
		// This goes through both the webhook and admission.
		node := strings.TrimPrefix(k.worker.User(), "system:node:")
		_, err := answerOf(cp.Try(k.worker.Kubelet, http.MethodPost, "/api/v1/nodes?dryRun=All", `{"metadata":{"name":"`+node+`"}}`))
		note(err, "a kubelet's registration", cp)
		note(reviewAfresh(cp, k.worker.Client, k.worker.Kubelet), "a kubelet's token", cp)
		note(k.extensionsTrust(frontProxyOf(cp)), "the front proxy", cp)
	}
	return failures
}

func frontProxyOf(cp *cluster.ControlPlane) pki.Pair {
	const files = host.StateDir + "/front-proxy-client"
	return pki.Pair{Cert: cp.ReadFile(files + ".crt"), Key: cp.ReadFile(files + ".key")}
}

// extensionsTrust checks a front proxy against what extension API servers are told.
func (k keyUsers) extensionsTrust(proxy pki.Pair) error {
	var trust struct{ Data map[string]string }
	k.MustAdmin(http.MethodGet, "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication", "", &trust)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(trust.Data["requestheader-client-ca-file"]))
	cert, err := proxy.TLS()
	require.NoError(k.t, err)
	_, err = cert.Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return err
}

// asFrontProxy vouches for an administrator to one of the cluster's own servers, and gives 0 for no answer.
func (k keyUsers) asFrontProxy(proxy pki.Pair, url string) int {
	cert, err := proxy.TLS()
	require.NoError(k.t, err)
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{
		InsecureSkipVerify:   true, // The scheduler signs its own certificate.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil },
	}}
	request, err := http.NewRequestWithContext(k.t.Context(), http.MethodGet, url, nil)
	require.NoError(k.t, err)
	request.Header.Set("X-Remote-User", "ann")
	request.Header.Set("X-Remote-Group", "system:masters")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}
