package e2e_test

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/machine"
)

const shortOverlap = time.Second

// oneWorker is one control-plane unit that serves vm/0.
type oneWorker struct {
	*cluster.Cluster
	cp     *cluster.ControlPlane
	worker *charms.Worker
}

func TestTheLifeOfTokens(t *testing.T) {
	runInTurn(t)
	c := cluster.Deploy(t, quick(cluster.Options{
		Unwatched: true, Config: map[string]string{"rotation-overlap": shortOverlap.String()},
	}))
	// An API server names its lease after the machine that it really runs on.
	hostname, err := os.Hostname()
	require.NoError(t, err)
	c.App.Leader().Hostname = hostname
	s := oneWorker{c, c.Leader(), c.AddPool("vm", 1).Worker(0)}
	c.Settle()
	c.WaitActive()

	t.Run("ten rotations fail no request", s.tenRotations)
	t.Run("muster is on the unit's PATH", s.commands)
	t.Run("the metrics count reviews and tokens", s.metrics)
	t.Run("the logs have token ids and no token", s.logs)
	t.Run("a lease keeps its name over a restart", s.leaseOverRestart)
	t.Run("two units with one host name share a lease", s.sharedLease)
}

// rotate takes every unit through a rotation, until w's old tokens are gone.
// It calls published when w has yet to read the new ones.
func rotate(t *testing.T, c *cluster.Cluster, traffic *traffic, w *charms.Worker, published func()) {
	t.Helper()
	old := w.All()
	w.Pause()
	c.MustRun("rotate-tokens", juju.Params{"all": true})
	c.Settle()
	published()
	w.Resume()
	c.Settle()
	for _, tok := range w.All() {
		require.NotContains(t, old, tok)
	}
	c.UpdateUntil("the old tokens are retired", func() bool {
		return !slices.ContainsFunc(old, func(tok token.Value) bool { return !c.Refuses(tok) })
	})
	traffic.awaitRound()
}

func (s oneWorker) tenRotations(t *testing.T) {
	starts, rows, admin := s.cp.Machine.AllStarts(), len(s.cp.Rows()), s.cp.AdminToken()
	traffic := startTraffic(t, s.Cluster, s.worker)
	for round := range 10 {
		rotate(t, s.Cluster, traffic, s.worker, func() {
			if round%3 == 0 { // The worker is slower than the overlap.
				time.Sleep(2 * shortOverlap)
				s.UpdateStatus()
				traffic.awaitRound()
			}
		})
		assert.LessOrEqual(t, len(s.cp.Rows()), 2*rows, "tokens pile up")
	}
	assert.Equal(t, starts, s.cp.Machine.AllStarts())
	assert.NotEqual(t, admin.ID(), s.cp.AdminToken().ID(), "the control plane's own token was not rotated")
	s.Use(s.cp.AdminToken())
}

type listedToken struct {
	Holder, Role, User, State string
	ID                        string `json:"token-id"`
}

func parseListing(t *testing.T, text string) (listed []listedToken) {
	t.Helper()
	assertNoToken(t, "a listing", text)
	require.NoError(t, json.Unmarshal([]byte(text), &listed), text)
	return listed
}

func (s oneWorker) commands(t *testing.T) {
	kubelet := listedToken{Holder: "vm/0", Role: "kubelet", User: s.worker.User(), State: "active", ID: s.worker.Kubelet.ID()}
	out, err := runOnUnit(s.cp, "muster list --format json", "")
	require.NoError(t, err, out)
	assert.Contains(t, parseListing(t, out), kubelet)
	assert.ElementsMatch(t, parseListing(t, s.MustRun("list-identities", juju.Params{"format": "json"})["identities"]), parseListing(t, out))

	out, err = runOnUnit(s.cp, "muster identify --format json", s.worker.Kubelet.Reveal()+"\n")
	require.NoError(t, err, out)
	assert.Equal(t, []listedToken{kubelet}, parseListing(t, out))

	out, err = runOnUnit(s.cp, "muster identify", s.worker.Kubelet.Reveal()+"x\n")
	require.EqualError(t, err, "exit status 1")
	assert.Contains(t, out, "the token is not in")
	assertNoToken(t, "the refusal", out)

	out, err = runOnUnit(s.cp, "muster check", "")
	assert.NoError(t, err, out)
}

func (s oneWorker) metrics(t *testing.T) {
	const accepted, unknown = `muster_reviews_total{result="accepted"}`, `muster_reviews_total{result="unknown"}`
	allowReviews(s.Cluster, s.worker.Client)
	before := scrapeWebhook(t, s.cp)
	for range 5 {
		require.NoError(t, reviewAfresh(s.cp, s.worker.Client, s.worker.Kubelet))
	}
	require.ErrorIs(t, reviewAfresh(s.cp, s.worker.Client, s.worker.Kubelet+"x"), errRefused)
	after := scrapeWebhook(t, s.cp)

	assert.GreaterOrEqual(t, after[accepted]-before[accepted], 5.0, "each fresh review reaches the webhook")
	assert.EqualValues(t, 1, after[unknown]-before[unknown])
	assert.EqualValues(t, 3, after[`muster_tokens{application="vm",state="active"}`])
	assert.Positive(t, after["muster_generation"])
	assert.Contains(t, after, "muster_failed_reloads_total")
	assert.Zero(t, after["muster_failed_reloads_total"])
}

func (s oneWorker) logs(t *testing.T) {
	const path = "/api/v1/namespaces/default/configmaps/audited"
	status, _ := s.cp.Do(s.worker.Client, http.MethodGet, path, "")
	require.Equal(t, http.StatusForbidden, status)
	allowReviews(s.Cluster, s.worker.Client)
	require.NoError(t, reviewAfresh(s.cp, s.worker.Client, s.worker.Proxy)) // Its body holds a token.

	var event auditEvent
	s.Eventually("both requests are audited", func() bool {
		events := auditEvents(t, s.cp)
		i := slices.IndexFunc(events, func(e auditEvent) bool { return e.RequestURI == path })
		if i < 0 {
			return false
		}
		event = events[i]
		return slices.ContainsFunc(events[i:], func(e auditEvent) bool { return strings.HasSuffix(e.RequestURI, "/tokenreviews") })
	})
	assert.Equal(t, "vm/0", event.User.UID)
	assert.Equal(t, []string{"MusterTokenID=" + s.worker.Client.ID()}, event.User.Extra["authentication.kubernetes.io/credential-id"])
	assert.Contains(t, string(s.cp.ReadFile(host.AuditFile)), s.worker.Client.ID(), "Muster's own trail knows that id")

	for _, file := range []string{
		s.cp.Host.Path(host.APIAuditLog), s.cp.Host.Path(host.AuditFile), s.cp.Machine.LogFile(machine.APIServer), s.cp.Machine.LogFile(webhookUnit),
	} {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		assertNoToken(t, file, string(text))
	}
}

// listedUnit is a row of the control-plane result of list-identities.
type listedUnit struct{ lease, holder, state string }

// awaitLease returns a unit's row, once it shows a lease that suits.
func (s oneWorker) awaitLease(unit string, suits func(listedUnit) bool) (row listedUnit) {
	s.Eventually("list-identities shows the lease of "+unit, func() bool {
		listed := s.MustRun("list-identities", nil)["control-plane"]
		cells := regexp.MustCompile(unit + ` +\d+ +(apiserver-\S+) +(.+)\n +lease-holder: (\S+)`).FindStringSubmatch(listed)
		if cells == nil {
			return false
		}
		row = listedUnit{lease: cells[1], state: cells[2], holder: cells[3]}
		return suits(row)
	})
	return row
}

func anyLease(listedUnit) bool { return true }

func (s oneWorker) leaseOverRestart(t *testing.T) {
	before := s.awaitLease("cp/0", anyLease)
	assert.Equal(t, "current", before.state)
	path := "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/" + before.lease
	var lease struct {
		Spec struct {
			HolderIdentity string
			RenewTime      time.Time
		}
	}

	s.MustRun("restart", nil)
	restarted := time.Now()
	s.Eventually("the new process renews the lease", func() bool {
		s.MustAdmin(http.MethodGet, path, "", &lease)
		return lease.Spec.RenewTime.After(restarted)
	})
	assert.Equal(t, listedUnit{before.lease, lease.Spec.HolderIdentity, "current"}, s.awaitLease("cp/0", anyLease))

	// A server writes its holder only into a lease that it creates.
	s.MustAdmin(http.MethodDelete, path, "", nil)
	after := s.awaitLease("cp/0", func(row listedUnit) bool { return row.holder != before.holder })
	assert.Equal(t, before.lease, after.lease)
	t.Logf("The holder was %s, after the restart %s, and in a new lease %s.", before.holder, lease.Spec.HolderIdentity, after.holder)
}

func (s oneWorker) sharedLease(t *testing.T) {
	twin := s.App.AddUnit()
	twin.Hostname = s.cp.Hostname
	s.Settle()
	first, second := s.awaitLease("cp/0", anyLease), s.awaitLease(twin.Name, anyLease)
	assert.Equal(t, first.lease, second.lease)
	assert.Contains(t, second.state, "one lease, for cp/0 and cp/1")
}
