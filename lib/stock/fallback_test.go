package stock_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/stock"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/pki"
)

// lister counts listings, and has each one reviewed as an API server would.
type lister struct {
	fallback *stock.Fallback
	secrets  []kube.Secret
	down     bool
	listings int
}

func (l *lister) RoundTrip(request *http.Request) (*http.Response, error) {
	l.listings++
	if _, ok := l.fallback.Authenticate("boot"); !ok || l.down {
		return nil, syscall.ECONNREFUSED
	}
	body, err := json.Marshal(map[string][]kube.Secret{"items": l.secrets})
	return &http.Response{StatusCode: http.StatusOK, Request: request, Body: io.NopCloser(bytes.NewReader(body))}, err
}

func TestTheFallbackListsSeldomAndOnlyWhileItsKubeconfigExists(t *testing.T) {
	ca, err := pki.NewCA("test")
	require.NoError(t, err)
	now, path := time.Now(), filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, kubeconfig.Config{Server: "https://127.0.0.1:6443", CA: ca.Cert, User: "admin", Token: "boot"}.YAML(), 0o600))
	api := &lister{secrets: []kube.Secret{secret("a", charms, "ann::a", "ann", "")}}
	api.fallback = &stock.Fallback{Kubeconfig: path, Transport: api, Now: func() time.Time { return now }}
	user := func(tok token.Value) string {
		identity, _ := api.fallback.Authenticate(tok)
		return identity.User
	}

	assert.Equal(t, []string{"admin", "", ""}, []string{user("boot"), user(minted), user("")})
	assert.Zero(t, api.listings)
	assert.Equal(t, []string{"ann", "", ""}, []string{user("ann::a"), user("bob::b"), user("junk")})
	assert.Equal(t, 1, api.listings)

	api.secrets = append(api.secrets, secret("b", charms, "bob::b", "bob", ""))
	now = now.Add(time.Second)
	assert.Equal(t, "bob", user("bob::b"))

	api.secrets, api.down = api.secrets[1:], true
	now = now.Add(time.Minute)
	assert.Equal(t, "ann", user("ann::a"), "an outage locks nobody out")
	api.down = false
	now = now.Add(time.Minute)
	assert.Empty(t, user("ann::a"))

	require.NoError(t, os.Remove(path))
	assert.Equal(t, []string{"", ""}, []string{user("boot"), user("bob::b")})
}
