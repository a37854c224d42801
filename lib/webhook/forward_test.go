package webhook_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/token"
)

// forwardTo points the daemon at a new endpoint, and counts that one's requests.
func (d *daemon) forwardTo(handle func(w http.ResponseWriter, r *http.Request, body string)) *atomic.Int32 {
	var requests atomic.Int32
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests.Add(1)
		handle(w, r, string(body))
	}))
	d.t.Cleanup(endpoint.Close)
	d.write(d.config.ForwardFile, []byte(endpoint.URL+"/review?key=hunter2\n"))
	return &requests
}

func TestOnlyForeignUnknownTokensAreForwarded(t *testing.T) {
	t.Parallel()
	u := newUnit(t)
	live, gone, manual, hashed := kubelet(t, "vm/0", "a"), kubelet(t, "vm/1", "b"), byHand("ann"), byHand("bob")
	expired, dropped := adopted(byHand("cy"), "0123456789ab"), adopted(byHand("dee"), "ba9876543210")
	expired.Expires, u.revoked = epoch, []token.Hash{hashed.Token.Hash()}
	u.guard(live, expired)
	u.file(live, manual, expired, dropped)
	d := u.serve()
	assert.False(t, d.review("keystone").Authenticated, "no endpoint yet")

	requests := d.forwardTo(func(w http.ResponseWriter, _ *http.Request, body string) {
		assert.JSONEq(t, reviewOf("v1", "keystone"), body)
		_, _ = io.WriteString(w, `{"status": {"authenticated": true, "audiences": ["api"], "user": {"username": "eve", "groups": ["ops"],
			"extra": {"project": ["p"], "authentication.kubernetes.io/credential-id": ["MusterTokenID=0123456789ab"]}}}}`)
	})
	assert.True(t, d.review(live.Token).Authenticated)
	assert.True(t, d.review(manual.Token).Authenticated)
	for _, tok := range []token.Value{gone.Token, hashed.Token, expired.Token, dropped.Token, "", "muster_", `"` + live.Token + `"`} {
		assert.False(t, d.review(tok).Authenticated)
	}
	assert.Zero(t, requests.Load())

	assert.Equal(t, status{
		Authenticated: true, Audiences: []string{"api"},
		User: user{Username: "eve", Groups: []string{"ops"}, Extra: map[string][]string{"project": {"p"}}},
	}, d.review("keystone"))

	d.write(d.config.ForwardFile, nil)
	assert.False(t, d.review("keystone").Authenticated)
	assert.EqualValues(t, 1, requests.Load())
}

func TestABadAnswerAuthenticatesNoOne(t *testing.T) {
	t.Parallel()
	d := newUnit(t).serve()
	const yes = `{"status": {"authenticated": true, "user": {"username": "eve"}}}`
	for _, c := range []struct {
		code          int
		answer, cause string
	}{
		{http.StatusOK, `{"status": {"authenticated": false, "error": "keystone is wrong", "user": {"username": "eve"}}}`, ""},
		{http.StatusOK, `{"status": {"authenticated": true}}`, ""},
		{http.StatusUnauthorized, yes, ""},
		{http.StatusOK, "<html>keystone", "not a TokenReview"},
		{http.StatusOK, strings.Repeat(" ", 200_000) + yes, "128 KiB"},
		{http.StatusInternalServerError, yes, "status 500"},
		{http.StatusTemporaryRedirect, yes, "status 307"},
	} {
		requests := d.forwardTo(func(w http.ResponseWriter, _ *http.Request, _ string) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.code)
			_, _ = io.WriteString(w, c.answer)
		})
		got := d.review("keystone")
		assert.Equal(t, status{Error: got.Error}, got)
		assert.Equal(t, c.cause == "", got.Error == "", got.Error)
		assert.Contains(t, got.Error, c.cause)
		assert.NotContains(t, got.Error, "keystone")
		assert.EqualValues(t, 1, requests.Load())
	}
}

func TestAHungEndpointHoldsUpNoneOfMustersTokens(t *testing.T) {
	t.Parallel()
	const slots = 64
	u, row := newUnit(t), kubelet(t, "vm/0", "a")
	u.project(row)
	d := u.serve()
	d.review(row.Token) // The reviews below share this connection, as the API server's do.
	requests := d.forwardTo(func(_ http.ResponseWriter, r *http.Request, _ string) { <-r.Context().Done() })

	var waiting sync.WaitGroup
	var timedOut atomic.Int32
	for range slots {
		waiting.Go(func() {
			got := d.review("keystone")
			timedOut.Add(1)
			assert.False(t, got.Authenticated)
			assert.Contains(t, got.Error, "Timeout")
			assert.NotContains(t, got.Error, "hunter2")
		})
	}
	require.Eventually(t, func() bool { return requests.Load() == slots }, patience, poll)
	assert.True(t, d.review(row.Token).Authenticated)
	assert.Contains(t, d.review("one too many").Error, "already waiting")
	assert.Zero(t, timedOut.Load(), "both were answered while every forwarded review hung")
	waiting.Wait()
	assert.EqualValues(t, slots, requests.Load())
}

func TestForwardingFollowsTheProxyInItsFile(t *testing.T) {
	t.Parallel()
	u := newUnit(t)
	u.file(byHand("ann"))
	d := u.serve()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"status": {"authenticated": true, "user": {"username": "`+r.RequestURI+`"}}}`)
	}))
	t.Cleanup(proxy.Close)

	// Only a proxy is asked for a whole URL.
	d.write(d.config.ForwardFile, []byte(proxy.URL+"/review\n"+proxy.URL))
	assert.Equal(t, proxy.URL+"/review", d.review("keystone").User.Username)
	d.write(d.config.ForwardFile, []byte(proxy.URL+"/review\ndirect"))
	assert.Equal(t, "/review", d.review("keystone").User.Username)
	d.write(d.config.ForwardFile, []byte(proxy.URL+"/review\nhttp://ann:hunter2%@squid"))
	assert.Equal(t, status{Error: "cannot ask authn-webhook-endpoint: its proxy is not a URL"}, d.review("keystone"))
}
