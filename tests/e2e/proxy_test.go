package e2e_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/pki"
)

const (
	// providerName resolves nowhere: only the proxy knows the way.
	providerName  = "idp.corp.test"
	proxyPassword = "hunter2$x"
	// notLoopback reaches a port on loopback. Go would send it through a proxy all
	// the same, so it stands for the address of another machine.
	notLoopback = "0.0.0.0"
)

func serveTLS(t *testing.T, ca *pki.CA, name string, handler http.HandlerFunc) (port int) {
	pair, err := ca.Server(name, name)
	require.NoError(t, err)
	cert, err := pair.TLS()
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

// startProvider serves an OIDC provider's keys, and returns a token of ann's.
func startProvider(t *testing.T, ca *pki.CA) (port int, login token.Value) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	point, err := key.PublicKey.Bytes()
	require.NoError(t, err)
	encode := base64.RawURLEncoding.EncodeToString
	// One document does for both discovery and the key set.
	port = serveTLS(t, ca, providerName, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"issuer": "https://%s", "jwks_uri": "https://%[1]s/keys", "keys": [{"kty": "EC", "crv": "P-256", "x": %q, "y": %q}]}`,
			providerName, encode(point[1:33]), encode(point[33:]))
	})
	claims := fmt.Appendf(nil, `{"iss": "https://%s", "aud": "k8s", "sub": "ann", "exp": %d}`, providerName, time.Now().Add(time.Hour).Unix())
	signed := encode([]byte(`{"alg": "ES256"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, key, digest[:])
	require.NoError(t, err)
	return port, token.Value(signed + "." + encode(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)))
}

// startProxy wants a password, and leads only to the provider. It returns its
// URL, and a list of what it has been asked for.
func startProxy(t *testing.T, providerPort int) (url string, asked func() []string) {
	var mu sync.Mutex
	hosts := map[string]bool{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		hosts[r.Host] = true
		mu.Unlock()
		login := "Basic " + base64.StdEncoding.EncodeToString([]byte("k8s:"+proxyPassword))
		if r.Host != providerName+":443" || r.Header.Get("Proxy-Authorization") != login {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		r.URL.Host = host.LocalAddress(providerPort)
		tunnelToLoopback(w, r)
	}))
	t.Cleanup(server.Close)
	return "http://k8s:" + proxyPassword + "@" + server.Listener.Addr().String(), func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Sorted(maps.Keys(hosts))
	}
}

func TestAProviderBehindAProxyLogsPeopleIn(t *testing.T) {
	runInTurn(t)
	c := cluster.Deploy(t, packed(cluster.Options{Unwatched: true}))
	providerPort, login := startProvider(t, c.CA)
	proxy, asked := startProxy(t, providerPort)
	cp := c.CP(0)
	c.HookEnv = map[string]string{"JUJU_CHARM_HTTP_PROXY": proxy, "JUJU_CHARM_HTTPS_PROXY": proxy, "JUJU_CHARM_NO_PROXY": ""}
	c.Etcd.ConnectionString = strings.Replace(c.Etcd.ConnectionString, host.Loopback, notLoopback, 1)
	c.App.SetConfig(map[string]string{"api-extra-args": "oidc-issuer-url=https://" + providerName +
		" oidc-client-id=k8s oidc-signing-algs=ES256 oidc-username-prefix=corp: oidc-ca-file=" + cp.Host.Path(host.CACert)})
	c.Settle()
	c.WaitActive()

	c.Eventually("the provider's token logs in", func() bool {
		identity, _ := cp.Review(login)
		return identity.User == "corp:ann"
	})
	assert.Equal(t, "from the node", readPodLog(t, c))
	assert.Equal(t, []string{providerName + ":443"}, asked())

	assert.NotContains(t, c.Describe()+cp.Machine.Logs()+strings.Join(cp.Machine.Calls(), " "), "hunter2")
	holders := 0
	require.NoError(t, filepath.WalkDir(cp.Host.Root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() < 1<<20 {
			if text, _ := os.ReadFile(path); bytes.Contains(text, []byte("hunter2")) {
				holders++
				assert.Equal(t, fs.FileMode(0o600), info.Mode(), path)
			}
		}
		return nil
	}))
	assert.NotZero(t, holders)
}

// readPodLog has the API server call a node that no setting lists.
func readPodLog(t *testing.T, c *cluster.Cluster) string {
	port := serveTLS(t, c.CA, notLoopback, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "from the node") })
	const pods = "/api/v1/namespaces/default/pods"
	c.MustAdmin(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": "far"}, "status": {
		"addresses": [{"type": "InternalIP", "address": %q}], "daemonEndpoints": {"kubeletEndpoint": {"Port": %d}}}}`, notLoopback, port), nil)
	c.MustAdmin(http.MethodPost, "/api/v1/namespaces/default/serviceaccounts", `{"metadata": {"name": "default"}}`, nil)
	c.MustAdmin(http.MethodPost, pods, `{"metadata": {"name": "p"}, "spec": {"nodeName": "far", "containers": [{"name": "c", "image": "i"}]}}`, nil)
	_, log := c.Admin(http.MethodGet, pods+"/p/log", "")
	return string(log)
}
