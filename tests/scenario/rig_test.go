package scenario_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/audit"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const (
	day     = 24 * time.Hour
	overlap = 10 * time.Minute
)

// rig is a Bare cluster with the application vm, whose workers have their tokens.
type rig struct {
	*cluster.Cluster
	t  *testing.T
	vm *cluster.Pool
}

func newRig(t *testing.T, options cluster.Options, workers int) rig {
	t.Helper()
	r := rig{Cluster: cluster.Start(t, options), t: t}
	r.vm = r.AddPool("vm", workers)
	r.Settle()
	r.requireServed(r.vm.Workers()...)
	return r
}

// requireServed checks that each worker is content, and that its tokens work everywhere.
func (r rig) requireServed(workers ...*charms.Worker) {
	r.t.Helper()
	for _, w := range workers {
		require.NoError(r.t, w.Waiting, w.Name)
		require.Len(r.t, w.All(), 3, w.Name)
		r.requireAccepted(w.All()...)
	}
}

func (r rig) requireAccepted(tokens ...token.Value) {
	r.t.Helper()
	require.NotEmpty(r.t, tokens)
	for _, tok := range tokens {
		require.True(r.t, r.Accepts(tok), "token %s is refused", tok.ID())
	}
}

func (r rig) requireRefused(tokens ...token.Value) {
	r.t.Helper()
	require.NotEmpty(r.t, tokens)
	for _, tok := range tokens {
		require.True(r.t, r.Refuses(tok), "token %s is accepted", tok.ID())
	}
}

func (r rig) requireSameFiles() {
	r.t.Helper()
	for _, cp := range r.ControlPlanes() {
		require.True(r.t, string(cp.ReadFile(host.TokenFile)) == r.tokenFile(), "%s has another token file than the leader", cp)
	}
}

func (r rig) tokenFile() string { return string(r.Leader().ReadFile(host.TokenFile)) }

// act runs an action on the leader, and the hooks that follow from it.
func (r rig) act(action string, params juju.Params) map[string]string {
	r.t.Helper()
	results := r.MustRun(action, params)
	r.Settle()
	return results
}

// pass lets time go by, and then runs update-status.
func (r rig) pass(d time.Duration) {
	r.t.Helper()
	r.Advance(d)
	r.UpdateStatus()
}

// finishRotation has the workers use their tokens, and waits out the overlap.
func (r rig) finishRotation(workers ...*charms.Worker) {
	r.t.Helper()
	for _, w := range workers {
		r.Use(w.All()...)
	}
	r.UpdateStatus()
	r.pass(overlap)
}

// fails checks that an action fails with a message, and changes nothing.
func (r rig) fails(cp *cluster.ControlPlane, action string, params juju.Params, message string) {
	r.t.Helper()
	record := cp.Run(action, params)
	assert.Contains(r.t, record.Failure, message, "%s %v", action, params)
	assert.Empty(r.t, cluster.Changes(record), "%s %v", action, params)
}

// listed is one object of list-identities format=json.
type listed struct {
	Holder, Application, Role, User, State, Issued, Expires, Note string
	Groups                                                        []string
	TokenID                                                       string `json:"token-id"`
	LastUsed                                                      string `json:"last-used"`
}

func (r rig) list(cp *cluster.ControlPlane, filter juju.Params) []listed {
	r.t.Helper()
	params := juju.Params{"format": "json"}
	for key, value := range filter {
		params[key] = value
	}
	var entries []listed
	require.NoError(r.t, json.Unmarshal([]byte(cp.MustRun("list-identities", params)["identities"]), &entries))
	return entries
}

// statesOf counts a holder's tokens by state.
func (r rig) statesOf(unit string) map[string]int {
	r.t.Helper()
	states := map[string]int{}
	for _, e := range r.list(r.Leader(), juju.Params{"unit": unit}) {
		states[e.State]++
	}
	return states
}

// published returns the creds that a unit has on a pool's relation, with the
// tokens of the secrets that they point to.
func (r rig) published(cp *cluster.ControlPlane, pool *cluster.Pool) kubecontrol.Creds {
	r.t.Helper()
	text := pool.Relation.UnitBag(cp.Unit)[kubecontrol.CredsKey]
	if text == "" {
		return nil
	}
	creds, err := kubecontrol.DecodeCreds(text)
	require.NoError(r.t, err)
	secrets := map[string]juju.Bag{}
	for _, secret := range r.Secrets() {
		secrets[secret.URI] = secret.Content
	}
	for user, entry := range creds {
		if content := secrets[entry.SecretID]; content != nil {
			entry.Kubelet, entry.Proxy, entry.Client = token.Value(content["kubelet-token"]), token.Value(content["proxy-token"]), token.Value(content["client-token"])
			creds[user] = entry
		}
	}
	return creds
}

func (r rig) auditTrail(cp *cluster.ControlPlane) []audit.Line {
	r.t.Helper()
	var lines []audit.Line
	for text := range strings.Lines(string(cp.ReadFile(host.AuditFile))) {
		var line audit.Line
		require.NoError(r.t, json.Unmarshal([]byte(text), &line))
		lines = append(lines, line)
	}
	return lines
}
