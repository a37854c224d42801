package e2e_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const (
	trafficPause = 100 * time.Millisecond

	errRefused = errors.ConstError("refused")
)

// traffic keeps calling API servers with the tokens that workers hold. Like a
// worker, it loads new tokens when the worker's hook has run.
type traffic struct {
	cluster *cluster.Cluster

	mu       sync.Mutex
	held     map[*charms.Worker]charms.Tokens
	routes   []route
	leaving  *cluster.ControlPlane
	failures []string
}

// route is one worker's way to one API server.
type route struct {
	worker *charms.Worker
	server *cluster.ControlPlane
	// passes counts the times that all the worker's tokens were tried.
	passes *int
}

// startTraffic calls every API server for the workers, which must have tokens,
// until the test ends. The test fails if any request does.
func startTraffic(t *testing.T, c *cluster.Cluster, workers ...*charms.Worker) *traffic {
	require.NotEmpty(t, workers[0].Client.ID(), "%s has no token", workers[0])
	allowReviews(c, workers[0].Client)
	tr := &traffic{cluster: c, held: map[*charms.Worker]charms.Tokens{}}
	done := make(chan struct{})
	var callers sync.WaitGroup
	c.AfterHook(func(*juju.Record) { tr.reload() })
	tr.follow(workers...)
	for _, cp := range c.ControlPlanes() {
		callers.Go(func() { tr.callUntil(done, cp) })
	}
	t.Cleanup(func() {
		close(done)
		callers.Wait()
		passes := 0
		for _, r := range tr.routes {
			passes += *r.passes
		}
		t.Logf("The workers' tokens were tried %d times over.", passes)
		assert.Empty(t, tr.failures[:min(len(tr.failures), 10)], "%d requests failed", len(tr.failures))
	})
	tr.awaitRound()
	return tr
}

// follow adds workers, whose first tokens are tried as soon as they have them.
func (tr *traffic) follow(workers ...*charms.Worker) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, w := range workers {
		tr.held[w] = w.Tokens
		for _, cp := range tr.cluster.ControlPlanes() {
			tr.routes = append(tr.routes, route{w, cp, new(int)})
		}
	}
}

// expectToStop lets an API server fall silent. It still may not refuse a token.
func (tr *traffic) expectToStop(cp *cluster.ControlPlane) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.leaving = cp
}

func (tr *traffic) reload() {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for w := range tr.held {
		tr.held[w] = w.Tokens
	}
}

// awaitRound returns once every worker's present tokens have been tried on
// every API server.
func (tr *traffic) awaitRound() {
	counts := func() (counts []int) {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		for _, r := range tr.routes {
			counts = append(counts, *r.passes)
		}
		return counts
	}
	before := counts()
	tr.cluster.Eventually("every worker has called every API server", func() bool {
		for i, count := range counts() {
			if count < before[i]+2 { // One pass may have begun with earlier tokens.
				return false
			}
		}
		return true
	})
}

func (tr *traffic) callUntil(done <-chan struct{}, cp *cluster.ControlPlane) {
	connection := cp.Connect()
	defer connection.Close()
	for i := 0; ; i++ {
		tr.mu.Lock()
		r := tr.routes[i%len(tr.routes)]
		tokens := tr.held[r.worker]
		tr.mu.Unlock()
		if r.server != cp || tokens.Client == "" {
			continue
		}
		tr.note(r, tryTokens(connection, tokens))
		select {
		case <-done:
			return
		case <-time.After(trafficPause):
		}
	}
}

func (tr *traffic) note(r route, err error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	*r.passes++
	if err != nil && (r.server != tr.leaving || errors.Is(err, errRefused)) {
		tr.failures = append(tr.failures, fmt.Sprintf("%s: %s on %s: %v", time.Now().Format(time.StampMilli), r.worker, r.server, err))
	}
}

// apiServer is a control-plane unit, or a connection to one.
type apiServer interface {
	Try(tok token.Value, method, path, body string) (status int, response []byte, err error)
}

// tryTokens makes a request with each token, and then has it reviewed afresh:
// the API server's memory of good tokens would hide a gap of up to ten seconds.
func tryTokens(server apiServer, tokens charms.Tokens) error {
	for _, tok := range tokens.All() {
		if _, err := answerOf(server.Try(tok, http.MethodGet, "/version", "")); err != nil {
			return errors.Annotatef(err, "token %s", tok.ID())
		}
		if err := reviewAfresh(server, tokens.Client, tok); err != nil {
			return errors.Annotatef(err, "review of token %s", tok.ID())
		}
	}
	return nil
}

// allowReviews lets any token call reviewAfresh, and waits until reviewer can.
func allowReviews(c *cluster.Cluster, reviewer token.Value) {
	c.Admin(http.MethodPost, rbacPath+"clusterrolebindings", `{"metadata":{"name":"reviewers"},
		"roleRef":{"kind":"ClusterRole","name":"system:auth-delegator"},"subjects":[{"kind":"Group","name":"system:authenticated"}]}`)
	for _, cp := range c.ControlPlanes() {
		c.Eventually("a token may review others", func() bool { return reviewAfresh(cp, reviewer, reviewer) == nil })
	}
}

// reviewAfresh makes the API server ask its webhook about a token. The server
// remembers answers by token and audiences, so one audience is new each time.
func reviewAfresh(server apiServer, reviewer, tok token.Value) error {
	body := fmt.Sprintf(`{"spec":{"token":%q,"audiences":["https://kubernetes.default.svc",%q]}}`, tok.Reveal(), rand.Text())
	answer, err := answerOf(server.Try(reviewer, http.MethodPost, "/apis/authentication.k8s.io/v1/tokenreviews", body))
	if err != nil {
		return err
	}
	var review struct {
		Status struct {
			Authenticated bool
			Error         string
		}
	}
	if err := json.Unmarshal(answer, &review); err != nil {
		return err
	}
	if !review.Status.Authenticated {
		return fmt.Errorf("%w: %s", errRefused, review.Status.Error)
	}
	return nil
}

func answerOf(status int, answer []byte, err error) ([]byte, error) {
	switch {
	case err != nil:
		return nil, err
	case status == http.StatusUnauthorized:
		return nil, errRefused
	case status >= http.StatusMultipleChoices:
		return nil, errors.Errorf("status %d", status)
	}
	return answer, nil
}
