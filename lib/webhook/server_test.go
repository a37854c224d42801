package webhook_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/rollout"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/webhook"
	"github.com/muster-charm/muster/templates"
	"github.com/muster-charm/muster/tests/pki"
)

const patience, poll = time.Minute, 20 * time.Millisecond

// daemon is a Server on loopback, over TLS.
type daemon struct {
	*unit
	config          webhook.Config
	ca              *pki.CA
	url, metricsURL string
	client          *http.Client
	logFile         string
	stop            func()
}

func (u *unit) serve() *daemon {
	t, dir := u.t, u.t.TempDir()
	d := &daemon{unit: u, logFile: filepath.Join(dir, "log"), config: webhook.Config{
		StoreConfig: u.StoreConfig, CertFile: filepath.Join(dir, "tls.crt"), KeyFile: filepath.Join(dir, "tls.key"),
		ForwardFile: filepath.Join(dir, "forward-url"),
		ExpiryFiles: []string{filepath.Join(dir, "server.crt"), filepath.Join(dir, "missing.crt")}, ChangesFile: filepath.Join(dir, "changes.json"),
		KeysFile: filepath.Join(dir, "keys.json"),
	}}
	d.config.PoolsFile = filepath.Join(dir, "pools.yaml")
	log, err := os.Create(d.logFile)
	require.NoError(t, err)
	d.config.Log = slog.New(slog.NewTextHandler(log, nil))
	d.newKeyPair()

	server, err := webhook.NewServer(d.config)
	require.NoError(t, err)
	listeners, err := webhook.Listen("127.0.0.1:0", "127.0.0.1:0", d.config.Log)
	require.NoError(t, err)
	d.url, d.metricsURL = "https://"+listeners.Reviews.Addr().String(), "http://"+listeners.Metrics.Addr().String()+"/metrics"
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, server.Serve(ctx, listeners)) })
	d.stop = func() { cancel(); serving.Wait() }
	t.Cleanup(func() { d.client.CloseIdleConnections(); d.stop(); log.Close() })
	return d
}

// newKeyPair gives the daemon a certificate, and a client that trusts only that.
func (d *daemon) newKeyPair() {
	var err error
	d.ca, err = pki.NewCA("webhook")
	require.NoError(d.t, err)
	pair, err := d.ca.Server("muster", "127.0.0.1")
	require.NoError(d.t, err)
	d.write(d.config.CertFile, pair.Cert)
	d.write(d.config.KeyFile, pair.Key)
	d.client = &http.Client{Timeout: patience, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: d.ca.Pool()}, ForceAttemptHTTP2: true,
	}}
}

func (d *daemon) do(method, url, body string) (int, string) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	require.NoError(d.t, err)
	response, err := d.client.Do(request)
	require.NoError(d.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(d.t, err)
	return response.StatusCode, string(answer)
}

func reviewOf(version string, tok token.Value) string {
	return fmt.Sprintf(`{"apiVersion":"authentication.k8s.io/%s","kind":"TokenReview","spec":{"token":%q,"audiences":["api"]}}`, version, tok.Reveal())
}

type user struct {
	Username, UID string
	Groups        []string
	Extra         map[string][]string
}

type status struct {
	Authenticated bool
	User          user
	Audiences     []string
	Error         string
}

func (d *daemon) review(tok token.Value) status {
	code, body := d.do(http.MethodPost, d.url+"/authenticate", reviewOf("v1", tok))
	require.Equal(d.t, http.StatusOK, code, body)
	var answer struct{ Status status }
	require.NoError(d.t, json.Unmarshal([]byte(body), &answer))
	return answer.Status
}

// metrics returns Muster's own samples.
func (d *daemon) metrics() []string {
	_, body := d.do(http.MethodGet, d.metricsURL, "")
	return regexp.MustCompile(`(?m)^muster_.*$`).FindAllString(body, -1)
}

func (d *daemon) log() string {
	data, err := os.ReadFile(d.logFile)
	require.NoError(d.t, err)
	return string(data)
}

func TestAReviewIsAnsweredInItsOwnVersion(t *testing.T) {
	t.Parallel()
	u, row := newUnit(t), kubelet(t, "vm/0", "a")
	u.project(row)
	d := u.serve()
	for _, version := range []string{"v1", "v1beta1"} {
		meta := `"apiVersion": "authentication.k8s.io/` + version + `", "kind": "TokenReview"`
		_, body := d.do(http.MethodPost, d.url+"/authenticate", reviewOf(version, row.Token))
		assert.JSONEq(t, `{`+meta+`, "status": {"authenticated": true, "user": {
			"username": "system:node:a", "uid": "vm/0", "groups": ["system:nodes"],
			"extra": {"authentication.kubernetes.io/credential-id": ["MusterTokenID=`+row.ID+`"]}}}}`, body)
		_, body = d.do(http.MethodPost, d.url+"/authenticate", reviewOf(version, "wrong"))
		assert.JSONEq(t, `{`+meta+`, "status": {"authenticated": false}}`, body)
	}
}

func TestBadRequestsAreRefusedWithoutAnEcho(t *testing.T) {
	t.Parallel()
	u := newUnit(t)
	u.project()
	d := u.serve()
	for _, c := range []struct {
		method, path, body string
		code               int
		answer             string
	}{
		{http.MethodPost, "/authenticate", "s3cret", http.StatusBadRequest, "not a TokenReview"},
		{http.MethodPost, "/authenticate", `{"spec":{"token":["s3cret"]}}`, http.StatusBadRequest, "not a TokenReview"},
		{http.MethodPost, "/authenticate", reviewOf("s3cret", "s3cret"), http.StatusBadRequest, "authentication.k8s.io/v1"},
		{http.MethodPost, "/authenticate", reviewOf("v1", token.Value(strings.Repeat("s3cret", 30_000))), http.StatusRequestEntityTooLarge, "128 KiB"},
		{http.MethodGet, "/authenticate", "", http.StatusMethodNotAllowed, ""},
		{http.MethodPost, "/admit", "s3cret", http.StatusBadRequest, ""},
		{http.MethodGet, "/metrics", "", http.StatusNotFound, ""},
		{http.MethodGet, "/healthz", "", http.StatusOK, "ok"},
	} {
		code, answer := d.do(c.method, d.url+c.path, c.body)
		assert.Equal(t, c.code, code, answer)
		assert.Contains(t, answer, c.answer)
		assert.NotContains(t, answer+d.log(), "s3cret")
	}
}

func TestAStalledRequestIsCutOff(t *testing.T) {
	t.Parallel()
	d := newUnit(t).serve()
	conn, err := tls.Dial("tcp", strings.TrimPrefix(d.url, "https://"), &tls.Config{RootCAs: d.ca.Pool()})
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "POST /authenticate HTTP/1.1\r\nHost: muster\r\nContent-Length: 100\r\n\r\n{")
	require.NoError(t, err)
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(patience)))
	_, err = io.ReadAll(conn)
	assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestWrongTokensLeaveNoTraceButACount(t *testing.T) {
	t.Parallel()
	u := newUnit(t)
	u.project(kubelet(t, "vm/0", "a"))
	d := u.serve()
	log, samples := d.log(), len(d.metrics())
	for range 500 {
		require.False(t, d.review(token.Value(rand.Text())).Authenticated)
	}
	assert.Equal(t, log, d.log())
	assert.Len(t, d.metrics(), samples)
	assert.Contains(t, d.metrics(), `muster_reviews_total{result="unknown"} 500`)

	for range 20 {
		code, _ := d.do(http.MethodGet, strings.Replace(d.url, "https", "http", 1), "")
		require.Equal(t, http.StatusBadRequest, code)
	}
	d.stop()
	assert.Equal(t, 1, strings.Count(d.log(), "TLS handshake error"))
	assert.NoFileExists(t, u.UsageFile)
}

func TestAFirstUseIsWrittenAtOnceAndALaterOneAtShutdown(t *testing.T) {
	t.Parallel()
	u, row := newUnit(t), kubelet(t, "vm/0", "a")
	u.Now = time.Now
	u.project(row)
	d := u.serve()
	use := func() webhook.Use {
		uses, err := webhook.ReadUsage(u.UsageFile)
		assert.NoError(t, err)
		return uses[row.ID]
	}
	d.review(row.Token)
	require.Eventually(t, func() bool { return !use().First.IsZero() }, 20*time.Second, poll, "it comes before the regular flush")
	d.review(row.Token)
	d.stop()
	assert.True(t, use().Last.After(use().First))
}

func TestARenewedKeyPairNeedsNoRestart(t *testing.T) {
	t.Parallel()
	d := newUnit(t).serve()
	d.review("before")
	d.client.CloseIdleConnections()
	d.newKeyPair()
	d.review("after")
	d.client.CloseIdleConnections()
	d.write(d.config.KeyFile, []byte("half written"))
	d.review("damaged")
	assert.Contains(t, d.log(), "keeping the last good key pair")
}

func TestATakenMetricsPortDoesNotStopReviews(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	var log bytes.Buffer
	listeners, err := webhook.Listen("127.0.0.1:0", taken.Addr().String(), slog.New(slog.NewTextHandler(&log, nil)))
	require.NoError(t, err)
	defer listeners.Reviews.Close()
	assert.Nil(t, listeners.Metrics)
	assert.Contains(t, log.String(), "address already in use")
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	u := newUnit(t)
	active, pending, overdue, dead := kubelet(t, "vm/0", "a"), kubelet(t, "vm/0", "a"), kubelet(t, "metal/0", "b"), kubelet(t, "vm/1", "c")
	person := adopted(byHand("ann"), "0123456789ab")
	overdue.Issued, person.Expires, u.now = epoch.Add(-time.Hour), epoch, epoch.Add(time.Minute)
	u.write(u.GuardFile, webhook.Guard{Generation: 7, Lagging: []string{"cp/2"}, Live: []webhook.LiveToken{
		{ID: active.ID, State: "active", Due: epoch.Add(time.Hour)}, {ID: pending.ID, State: "pending"},
		{ID: overdue.ID, State: "retiring", Due: epoch}, {ID: person.ID, State: "active"},
	}}.Marshal())
	u.file(active, pending, overdue, dead, person)
	u.JoinedDir = t.TempDir()
	d := u.serve()
	for _, tok := range []token.Value{active.Token, overdue.Token, dead.Token, person.Token, "wrong"} {
		d.review(tok)
	}
	d.do(http.MethodPost, d.url+"/authenticate", "")
	u.file()
	expiring, err := d.ca.Between(epoch, time.Unix(2e9, 0)).Server("server")
	require.NoError(t, err)
	d.write(d.config.ExpiryFiles[0], expiring.Cert)
	standing, err := json.Marshal(rollout.Standing{Undone: []string{"kubelet"}, Pending: true})
	require.NoError(t, err)
	d.write(d.config.ChangesFile, standing)
	promoted := func(done time.Time) keyring.Rotation { return keyring.Rotation{Step: keyring.Promote, Done: done} }
	standing, err = json.Marshal(keyring.Ring{
		keyring.Ledger:         keyring.Start(keyring.Key{Created: u.Now().Add(-time.Hour)}),
		keyring.ServiceAccount: {Rotation: promoted(u.Now().Add(-time.Hour))},
		keyring.FrontProxy:     {Rotation: keyring.Rotation{Step: keyring.Stage, Done: u.Now().Add(-time.Hour)}},
		keyring.Webhook:        {Rotation: promoted(time.Time{})},
	}.Standings())
	require.NoError(t, err)
	d.write(d.config.KeysFile, standing)
	assert.Equal(t, []string{
		`muster_certificate_expiry_timestamp_seconds{file="` + d.config.ExpiryFiles[0] + `"} 2e+09`,
		`muster_change_undone{service="kubelet"} 1`,
		`muster_failed_reloads_total 1`,
		`muster_generation 7`,
		`muster_key_age_seconds{key="ledger"} 3600`,
		`muster_key_rotation{key="front-proxy",state="working",step="stage"} 1`,
		`muster_key_rotation{key="service-account",state="paused",step="promote"} 1`,
		`muster_key_rotation{key="webhook",state="working",step="promote"} 1`,
		`muster_lagging_units 1`,
		`muster_oldest_token_age_seconds{application="metal"} 3660`,
		`muster_oldest_token_age_seconds{application="vm"} 60`,
		`muster_restart_pending 1`,
		`muster_reviews_total{result="accepted"} 2`,
		`muster_reviews_total{result="expired"} 1`,
		`muster_reviews_total{result="forward_accepted"} 0`,
		`muster_reviews_total{result="forward_failed"} 0`,
		`muster_reviews_total{result="forward_refused"} 0`,
		`muster_reviews_total{result="malformed"} 1`,
		`muster_reviews_total{result="revoked"} 1`,
		`muster_reviews_total{result="unknown"} 1`,
		`muster_tokens{application="",state="expired"} 1`,
		`muster_tokens{application="metal",state="overdue"} 1`,
		`muster_tokens{application="vm",state="active"} 1`,
		`muster_tokens{application="vm",state="pending"} 1`,
	}, d.metrics())

	// These come only with the first join token.
	policy, err := json.Marshal(claim.Policy{JoinTokens: map[string]claim.Terms{
		"a1": {Pool: "web", Issued: time.Unix(1e9, 0), Expires: time.Unix(2e9, 0)},
		"b2": {Pool: "web", Issued: time.Unix(1e9, 0), Expires: time.Unix(2e9, 0), Superseded: true},
	}})
	require.NoError(t, err)
	d.write(filepath.Join(u.JoinedDir, claim.PolicyFile), policy)
	assert.Contains(t, d.metrics(), `muster_join_token_expiry_timestamp_seconds{pool="web",token_id="a1"} 2e+09`)
	assert.NotContains(t, strings.Join(d.metrics(), " "), `token_id="b2"`)

	t.Run("the alert rules use only these", func(t *testing.T) {
		var file struct {
			Groups []struct {
				Rules []struct{ Alert, Expr string }
			}
		}
		require.NoError(t, yaml.Unmarshal(templates.AlertRules, &file))
		require.Len(t, file.Groups, 1)
		require.NotEmpty(t, file.Groups[0].Rules)
		for _, rule := range file.Groups[0].Rules {
			terms := regexp.MustCompile(`muster_\w+|\w+="\w+"`).FindAllString(rule.Expr, -1)
			require.NotEmpty(t, terms, rule.Alert)
			for _, term := range terms {
				assert.Regexp(t, regexp.QuoteMeta(term)+`[ {},]`, d.metrics(), rule.Alert)
			}
		}
	})
}

func FuzzTokenReview(f *testing.F) {
	const secret = "Zk3vQ8pLw1XbN6cRt9YhJ2mDs5GfA7eU"
	u := newUnit(f)
	u.write(u.TokenFile, []byte(secret+",ann,u1\n,kubelet,kubelet\n"))
	server, err := webhook.NewServer(webhook.Config{StoreConfig: u.StoreConfig})
	require.NoError(f, err)
	for _, seed := range []string{
		reviewOf("v1", secret), reviewOf("v1beta1", "wrong"), reviewOf("v1", ""), reviewOf(secret, secret), "", "null", "[]",
		`{"apiVersion":"authentication.k8s.io/v1","kind":"TokenReview","status":{"authenticated":true,"user":{"username":"root"}}}`,
		`{"apiVersion":"authentication.k8s.io/v1","kind":"TokenReview","spec":{"token":null}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		recorder := httptest.NewRecorder()
		server.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/authenticate", bytes.NewReader(body)))
		require.NotContains(t, recorder.Body.String(), secret)
		if recorder.Code != http.StatusOK {
			require.Contains(t, []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge}, recorder.Code)
			return
		}
		var request struct{ Spec struct{ Token string } }
		var answer struct{ Status status }
		require.NoError(t, json.Unmarshal(body, &request))
		require.NoError(t, json.Unmarshal(recorder.Body.Bytes(), &answer))
		want := status{}
		if request.Spec.Token == secret {
			want = status{Authenticated: true, User: user{Username: "ann", UID: "u1"}}
		}
		require.Equal(t, want, answer.Status)
	})
}
