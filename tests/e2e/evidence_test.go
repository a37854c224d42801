package e2e_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const (
	// refusalBound is how long after its unit's hook an API server may accept a dead token.
	refusalBound = 15 * time.Second
)

var musterToken = regexp.MustCompile(`muster_[[:xdigit:]]+_[\w-]{20,}`)

// assertNoToken does not quote the text, which would print the token.
func assertNoToken(t *testing.T, where, text string) {
	t.Helper()
	assert.False(t, musterToken.MatchString(text), "there is a token in %s", where)
}

// auditEvent is a line of the API server's audit log.
type auditEvent struct {
	Verb, RequestURI string
	User             struct {
		UID   string
		Extra map[string][]string
	}
}

func auditEvents(t *testing.T, cp *cluster.ControlPlane) []auditEvent {
	t.Helper()
	var events []auditEvent
	for line := range bytes.Lines(cp.ReadFile(host.APIAuditLog)) {
		if line[len(line)-1] == '\n' { // The last line may be half written.
			var event auditEvent
			require.NoError(t, json.Unmarshal(line, &event))
			events = append(events, event)
		}
	}
	return events
}

// runOnUnit runs a shell command with the unit's /usr/local/bin first on PATH.
func runOnUnit(cp *cluster.ControlPlane, command, stdin string) (string, error) {
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Dir, cmd.Stdin = cp.Host.Root, strings.NewReader(stdin)
	cmd.Env = []string{"PATH=" + cp.Host.Path("/usr/local/bin") + ":/usr/bin:/bin", cp.Host.Environ()}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// assertRefusedInTime runs kill and settles. Each API server must then refuse
// the tokens within refusalBound of the hook that took them from its unit's
// files, though they are in use until that moment.
func assertRefusedInTime(t *testing.T, c *cluster.Cluster, tokens []token.Value, kill func()) {
	t.Helper()
	var timers sync.WaitGroup
	defer timers.Wait()
	assert.Empty(t, timeRefusals(t, c, &timers, tokens, kill), "refusals before a unit has heard")
}

// timeRefusals starts the timers of assertRefusedInTime. It returns the refusals
// that came before the unit's hook.
func timeRefusals(t *testing.T, c *cluster.Cluster, timers *sync.WaitGroup, tokens []token.Value, kill func()) (early []string) {
	t.Helper()
	unaware := c.ControlPlanes()
	defer func() { unaware = nil }() // The observer outlives this call.
	observe := func(*juju.Record) {
		unaware = slices.DeleteFunc(unaware, func(cp *cluster.ControlPlane) bool {
			if !slices.ContainsFunc(tokens, cp.Accepts) {
				// Other units' hooks may take longer than the bound, so time it beside them.
				applied := time.Now()
				timers.Go(func() { timeRefusal(t, cp, tokens, applied) })
				return true
			}
			for _, tok := range tokens {
				if _, ok := cp.Review(tok); !ok {
					early = append(early, tok.ID()+" on "+cp.Name)
				}
			}
			return false
		})
	}
	observe(nil)
	require.Len(t, unaware, len(c.ControlPlanes()), "the tokens were dead to begin with")
	c.AfterHook(observe)
	kill()
	c.Settle()
	assert.Empty(t, unaware, "these units kept the tokens")
	return early
}

// timeRefusal polls until the API server refuses every token. Only an acceptance
// that was asked for too late fails the test, so a slow machine cannot.
func timeRefusal(t *testing.T, cp *cluster.ControlPlane, tokens []token.Value, applied time.Time) {
	for _, tok := range tokens {
		for ; ; time.Sleep(250 * time.Millisecond) {
			asked := time.Since(applied)
			_, err := answerOf(cp.Try(tok, http.MethodGet, "/version", ""))
			if errors.Is(err, errRefused) {
				break
			}
			if !assert.NoError(t, err) || !assert.LessOrEqual(t, asked, refusalBound, "%s accepts the dead token %s", cp, tok.ID()) {
				return
			}
		}
	}
	t.Logf("%s refused the tokens %.1f s after its hook.", cp, time.Since(applied).Seconds())
}

// scrapeWebhook returns the webhook's metrics by name and labels.
func scrapeWebhook(t *testing.T, cp *cluster.ControlPlane) map[string]float64 {
	t.Helper()
	response, err := http.Get("http://" + host.LocalAddress(cp.Host.Ports.Metrics) + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", text)
	assertNoToken(t, "the metrics", string(text))

	samples := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), " "); ok && name != "#" {
			samples[name], err = strconv.ParseFloat(value, 64)
			require.NoError(t, err, line)
		}
	}
	return samples
}
