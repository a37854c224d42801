package bench_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/webhook"
	"github.com/muster-charm/muster/tests/pki"
	"github.com/muster-charm/muster/tests/proc"
)

const (
	webhookTokens  = 15_000
	webhookReloads = 100
	// webhookCallers share one HTTP/2 connection, as an API server's requests do.
	webhookCallers = 16
	// Short rounds take turns, so that a busy machine slows all sides alike.
	webhookRounds   = 101
	reviewsPerRound = 1500
)

// BenchmarkWebhook measures the built `muster serve`, run as on a unit. Each
// iteration is a whole experiment, so -benchtime=1x is enough.
func BenchmarkWebhook(b *testing.B) {
	rig := newWebhookRig(b)
	muster := rig.start("github.com/muster-charm/muster/charm/muster", "serve", "--token-file", rig.path("tokens.csv"),
		"--guard-file", rig.path("guard.json"), "--usage-file", rig.path("usage.json"), "--pools-file", rig.path("pools.yaml"),
		"--forward-file", rig.path("forward-url"), "--metrics-listen", "127.0.0.1:0")
	empty := rig.start("github.com/muster-charm/muster/tests/bench/emptyserver")
	right, wrong := make([][]byte, webhookTokens), make([][]byte, webhookTokens)
	for i, row := range rig.rows {
		right[i], wrong[i] = tokenReview(row.Token), tokenReview(rig.newRow(i).Token)
	}

	s := samples{}
	var failed int64
	for b.Loop() {
		muster.timeReviews(right, acceptedAnswer) // Every token has had its first use.
		for round := range webhookRounds {
			from := round * reviewsPerRound % webhookTokens
			right, wrong := right[from:from+reviewsPerRound], wrong[from:from+reviewsPerRound]
			floor, accepting := empty.timeReviews(right, ""), muster.timeReviews(right, acceptedAnswer)
			s.add("throughput-ratio", floor/accepting)
			s.add("reviews/s", reviewsPerRound/accepting)
			s.add("wrong-token-ratio", muster.timeReviews(wrong, refusedAnswer)/accepting)
		}
		s.add("resident-MB", memoryMB(b, muster.pid, "VmRSS"))
		failures, milliseconds := rig.reloadUnderLoad(muster, right[1:])
		failed += failures
		s.add("reload-ms", milliseconds...)
	}
	s.report(b)
	b.ReportMetric(memoryMB(b, muster.pid, "VmHWM"), "peak-resident-MB")
	b.ReportMetric(float64(failed), "failed-reviews")
}

// webhookRig is the files of a unit that serves 5,000 workers.
type webhookRig struct {
	b    *testing.B
	dir  string
	ca   *pki.CA
	rows []tokenfile.Row
}

func newWebhookRig(b *testing.B) *webhookRig {
	ca, err := pki.NewCA("webhook")
	require.NoError(b, err)
	pair, err := ca.Server("muster", host.Loopback)
	require.NoError(b, err)
	r := &webhookRig{b: b, dir: b.TempDir(), ca: ca}
	r.write("tls.crt", pair.Cert)
	r.write("tls.key", pair.Key)
	for i := range webhookTokens {
		r.rows = append(r.rows, r.newRow(i))
	}
	r.project()
	return r
}

func (r *webhookRig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *webhookRig) write(name string, data []byte) {
	require.NoError(r.b, host.WriteAtomic(r.path(name), data, 0o600))
}

func (r *webhookRig) newRow(i int) tokenfile.Row {
	tok, err := token.Mint(rand.Reader)
	require.NoError(r.b, err)
	worker := i / 3
	app := fmt.Sprint("kubernetes-worker-", worker%10)
	row := tokenfile.Row{Token: tok, UID: fmt.Sprint(app, "/", worker/10), ID: tok.ID(), Issued: time.Now()}
	switch i % 3 {
	case 0:
		row.Role, row.User, row.Groups = "kubelet", fmt.Sprint("system:node:juju-4f2a9c-", worker), []string{"system:nodes", "muster:nodes:" + app}
	case 1:
		row.Role, row.User, row.Groups = "proxy", "system:kube-proxy", []string{"muster:proxies"}
	default:
		row.Role, row.User, row.Groups = "client", "muster:"+row.UID, []string{"muster:clients:" + app}
	}
	return row
}

// project writes the guard and then the token file, as a hook does.
func (r *webhookRig) project() {
	var guard webhook.Guard
	for _, row := range r.rows {
		guard.Live = append(guard.Live, webhook.LiveToken{ID: row.ID, State: "active", Due: row.Issued.AddDate(0, 1, 0).Truncate(time.Second)})
	}
	data, err := tokenfile.Marshal(r.rows)
	require.NoError(r.b, err)
	r.write("guard.json", guard.Marshal())
	r.write("tokens.csv", data)
}

// reloadUnderLoad replaces the first token again and again while the others
// are under review. It returns how many answers were missing or wrong, and
// how long each new token waited for its first.
func (r *webhookRig) reloadUnderLoad(s *reviewServer, others [][]byte) (failures int64, milliseconds []float64) {
	var done atomic.Bool
	var failed atomic.Int64
	var load sync.WaitGroup
	load.Go(func() {
		for !done.Load() {
			failed.Add(s.reviewAll(others, acceptedAnswer))
		}
	})
	for range webhookReloads {
		old := r.rows[0]
		r.rows[0] = r.newRow(0)
		r.project()
		written := time.Now()
		if !s.answers(tokenReview(r.rows[0].Token), acceptedAnswer) || !s.answers(tokenReview(old.Token), refusedAnswer) {
			failed.Add(1)
		}
		milliseconds = append(milliseconds, time.Since(written).Seconds()*1000)
	}
	done.Store(true)
	load.Wait()
	return failed.Load(), milliseconds
}

// start builds a program and runs it with the rig's key pair.
func (r *webhookRig) start(pkg string, args ...string) *reviewServer {
	binary := build(r.b, pkg)
	var port int
	require.NoError(r.b, proc.ReservePorts(&port))
	args = append(args, "--listen", host.LocalAddress(port), "--tls-cert", r.path("tls.crt"), "--tls-key", r.path("tls.key"))
	process, err := proc.Start(exec.Command(binary, args...), binary+".log")
	require.NoError(r.b, err)
	r.b.Cleanup(process.Kill)
	s := &reviewServer{b: r.b, pid: process.PID(), url: "https://" + host.LocalAddress(port) + "/authenticate", client: &http.Client{
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: r.ca.Pool()}, ForceAttemptHTTP2: true},
	}}
	ctx, cancel := context.WithTimeout(r.b.Context(), time.Minute)
	defer cancel()
	require.NoError(r.b, process.WaitReady(ctx, func(context.Context) error {
		_, err := s.post(tokenReview(""))
		return err
	}))
	return s
}

const acceptedAnswer, refusedAnswer = `"authenticated":true`, `"authenticated":false`

// tokenReview is a request as kube-apiserver sends it.
func tokenReview(tok token.Value) []byte {
	return fmt.Appendf(nil, `{"kind":"TokenReview","apiVersion":"authentication.k8s.io/v1","metadata":{},`+
		`"spec":{"token":%q,"audiences":["https://kubernetes.default.svc"]},"status":{"user":{}}}`, tok.Reveal())
}

// reviewServer is a process that takes reviews.
type reviewServer struct {
	b      *testing.B
	pid    int
	url    string
	client *http.Client
}

func (s *reviewServer) post(review []byte) ([]byte, error) {
	response, err := s.client.Post(s.url, "application/json", bytes.NewReader(review))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func (s *reviewServer) answers(review []byte, want string) bool {
	answer, err := s.post(review)
	return err == nil && bytes.Contains(answer, []byte(want))
}

// reviewAll returns how many answers lacked want.
func (s *reviewServer) reviewAll(reviews [][]byte, want string) int64 {
	var callers sync.WaitGroup
	var failed atomic.Int64
	for first := range webhookCallers {
		callers.Go(func() {
			for i := first; i < len(reviews); i += webhookCallers {
				if !s.answers(reviews[i], want) {
					failed.Add(1)
				}
			}
		})
	}
	callers.Wait()
	return failed.Load()
}

// timeReviews returns the seconds that the reviews take.
func (s *reviewServer) timeReviews(reviews [][]byte, want string) float64 {
	start := time.Now()
	require.Zero(s.b, s.reviewAll(reviews, want))
	return time.Since(start).Seconds()
}

// memoryMB returns a field of a process's status, in millions of bytes.
func memoryMB(b *testing.B, pid int, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(b, err)
	match := regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)
	require.NotNil(b, match)
	kibibytes, err := strconv.ParseFloat(string(match[1]), 64)
	require.NoError(b, err)
	return kibibytes * 1024 / 1e6
}
