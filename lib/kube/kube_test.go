package kube_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/kube"
)

// silence is a server that takes requests and never answers.
type silence struct{ requests int }

func (s *silence) RoundTrip(r *http.Request) (*http.Response, error) {
	s.requests++
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestServerThatHangsCostsOneTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &silence{}
		client, err := kube.New("https://127.0.0.1:1", nil, "secret", server)
		require.NoError(t, err)
		start := time.Now()
		for range 10 {
			_, err := client.Nodes(t.Context())
			assert.ErrorIs(t, err, kube.Unavailable)
			assert.EqualError(t, err, "cannot list Nodes: no answer in time")
		}
		assert.Equal(t, 15*time.Second, time.Since(start))

		assert.ErrorIs(t, client.Ready(t.Context()), kube.Unavailable)
		assert.Equal(t, 20*time.Second, time.Since(start))
		assert.Equal(t, 2, server.requests, "Ready always asks")
	})
}

func TestUnreadyServerNamesItsFailingCheck(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, "[+]ping ok\n[-]etcd failed: reason withheld\nreadyz check failed\n")
	}))
	client, err := kube.New(server.URL, nil, "secret", server.Client().Transport)
	require.NoError(t, err)
	assert.EqualError(t, client.Ready(t.Context()), "its check etcd fails")

	server.Close()
	assert.EqualError(t, client.Ready(t.Context()), "connect: connection refused")
}

func TestClientNeedsACertificateToTrust(t *testing.T) {
	_, err := kube.New("https://127.0.0.1:1", []byte("not PEM"), "secret", nil)
	assert.ErrorContains(t, err, "holds no certificate")
}

func TestObjectNamesAreStableValidAndDistinct(t *testing.T) {
	assert.Equal(t, "muster-clients-vm-f1cd691ff992cfce", kube.ObjectName("clients", "vm"))
	long := strings.Repeat("worker-", 20)
	seen := map[string]bool{}
	for _, parts := range [][]string{{"a", "b-c"}, {"a-b", "c"}, {"ab", "c"}, {"a", "bc"}, {"vm/0"}, {"vm-0"}, {"VM-0"}, {long + "a"}, {long + "b"}} {
		name := kube.ObjectName(parts...)
		assert.Regexp(t, `^[a-z][-a-z0-9]{0,61}[a-z0-9]$`, name)
		assert.False(t, seen[name], name)
		seen[name] = true
	}
}

func TestManifestTakesJSONYAMLAndLists(t *testing.T) {
	const want = `[{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"80":"2026-01-02"}},
		{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"b"}}]`
	for _, manifest := range []string{
		`{"apiVersion":"v1","kind":"List","items":` + want + `}`,
		"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {80: 2026-01-02}\n---\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: b}}",
	} {
		objects, err := kube.ParseManifest([]byte(manifest))
		require.NoError(t, err)
		got, err := json.Marshal(objects)
		require.NoError(t, err)
		assert.JSONEq(t, want, string(got))
	}
}

func TestBadManifestNamesItsCause(t *testing.T) {
	for manifest, cause := range map[string]string{
		`{"kind": `:                        "cannot read the manifest: yaml: ",
		`[1]`:                              "object 1 is not a map",
		`/tmp/manifest.json`:               "object 1 is not a map",
		`{"apiVersion":"v1","kind":"Pod"}`: "object 1 needs apiVersion, kind and metadata.name",
	} {
		_, err := kube.ParseManifest([]byte(manifest))
		assert.ErrorContains(t, err, cause, manifest)
	}
}
