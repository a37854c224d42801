package webhook_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/webhook"
)

func TestTheFallbackHasNoSayOnATokenThatHasEnded(t *testing.T) {
	dir := t.TempDir()
	config := webhook.StoreConfig{
		TokenFile: filepath.Join(dir, "tokens"), GuardFile: filepath.Join(dir, "guard"),
		Fallback: func(token.Value) (webhook.Identity, bool) { return webhook.Identity{User: "from-a-secret"}, true },
	}
	require.NoError(t, os.WriteFile(config.TokenFile, []byte("live,ann,ann\nexpired,bob,bob,,,,,2001-01-01T00:00:00Z\n"), 0o600))
	require.NoError(t, os.WriteFile(config.GuardFile, webhook.Guard{Revoked: []token.Hash{token.Value("revoked").Hash()}}.Marshal(), 0o600))
	server, err := webhook.NewServer(webhook.Config{StoreConfig: config})
	require.NoError(t, err)

	for _, path := range []string{"/authenticate", "/v1", "/v1beta1"} {
		for tok, want := range map[string]string{
			"live": `"ann"`, "other": `"from-a-secret"`, "expired": `"authenticated":false`, "revoked": `"authenticated":false`,
		} {
			review := `{"kind": "TokenReview", "apiVersion": "authentication.k8s.io/v1beta1", "spec": {"token": "` + tok + `"}}`
			answer := httptest.NewRecorder()
			server.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, path, strings.NewReader(review)))
			assert.Contains(t, answer.Body.String(), want, "%s at %s", tok, path)
		}
	}
}
