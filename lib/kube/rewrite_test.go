package kube_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/kube"
)

// sameRefusal is a server that answers every request alike.
type sameRefusal struct {
	code   int
	status string
}

func (s sameRefusal) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: s.code, Body: io.NopCloser(strings.NewReader(s.status))}, nil
}

func TestARewritePassesOverNoSecretThatIsStillThere(t *testing.T) {
	refusing := func(code int, status string) *kube.Client {
		client, err := kube.New("https://127.0.0.1:1", nil, "secret", sameRefusal{code, status})
		require.NoError(t, err)
		return client
	}
	page, err := refusing(http.StatusGone, `{"metadata": {"continue": "newer"}, "message": "too old"}`).SecretNames(t.Context(), "older")
	require.NoError(t, err)
	assert.Equal(t, kube.SecretPage{Continue: "newer"}, page)
	_, err = refusing(http.StatusGone, `{"metadata": {}, "message": "too old"}`).SecretNames(t.Context(), "older")
	assert.EqualError(t, err, "cannot list the Secrets: too old")

	assert.NoError(t, refusing(http.StatusNotFound, `{"message": "secrets \"b\" not found"}`).RewriteSecret(t.Context(), "a/b"))
	err = refusing(http.StatusNotFound, `{"message": "namespaces \"a\" not found"}`).RewriteSecret(t.Context(), "a/b")
	assert.EqualError(t, err, `cannot rewrite Secret a/b: namespaces "a" not found`)
}
