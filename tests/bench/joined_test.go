package bench_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/join"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const (
	burstMachines = 500
	daemonUnit    = "muster-webhook"
)

var daemonsCopy = state.Record[claim.Copy]{Path: host.JoinedDir + "/" + claim.CopyFile}

func spotName(i int) string    { return fmt.Sprint("spot-", i) }
func spotAddress(i int) string { return fmt.Sprintf("10.100.%d.%d", i/250, i%250+1) }

// newSpotFleet returns a cluster with one worker, and a join token that nobody has used.
func newSpotFleet(t testing.TB, mode cluster.Mode) (f *fleet, invitation map[string]string) {
	f = &fleet{Cluster: cluster.Start(t, cluster.Options{Mode: mode, Unwatched: true}), t: t}
	f.pools = append(f.pools, f.AddPool("kubernetes-worker", 0))
	invitation = f.MustRun("create-join-token", juju.Params{"pool": "spot"})
	f.Settle()
	f.WaitActive()
	f.join()
	return f, invitation
}

// routineCalls returns the most hook-tool calls in one hook of a
// worker's join, and then those in an update-status.
func (f *fleet) routineCalls() []int {
	f.UpdateStatus() // The first lists the members in the ledger.
	joining := f.join()
	_, updateStatus := f.idle()
	return []int{most(joining, calls), most(updateStatus, calls)}
}

func TestJoinedNodesAddNoCallsToAHook(t *testing.T) {
	f, invitation := newSpotFleet(t, cluster.Full)
	withNone := f.routineCalls()
	seen := claim.Copy{Synced: f.Now()}
	for i := range claim.MaxMembers {
		pair := claim.Pair{Digests: claim.DigestsOf(mint(), mint()), Issued: f.Now()}
		seen.Members = append(seen.Members, claim.Member{
			ID: mint().ID(), Node: spotName(i), Pool: "spot", JoinToken: invitation["token-id"], Joined: f.Now(),
			Addresses: []string{spotAddress(i)}, Pairs: []claim.Pair{pair},
		})
	}
	require.NoError(t, daemonsCopy.Save(f.Leader().Host, seen))
	assert.Equal(t, withNone, f.routineCalls())
	assert.Contains(t, string(f.Leader().ReadFile(host.JoinedDir+"/"+claim.PolicyFile)), seen.Members[0].ID)
}

func mint() token.Value {
	tok, _ := token.Mint(rand.Reader) // It never fails.
	return tok
}

// BenchmarkJoinedNodes runs the code of muster join for 500 machines at once,
// against the packed charm, and then fills the cluster.
func BenchmarkJoinedNodes(b *testing.B) {
	s := samples{}
	for b.Loop() {
		f, invitation := newSpotFleet(b, cluster.Packed)
		cp, withNone := f.Leader(), f.routineCalls()
		hooks, starts := len(f.History), totalStarts(cp)
		began := time.Now()
		kubelets := f.boot(invitation)
		s.add("burst-seconds", time.Since(began).Seconds())
		b.Logf("%d machines joined in %v", burstMachines, time.Since(began))
		f.Settle()
		s.count("burst-hooks-and-restarts", len(f.History)-hooks+totalStarts(cp)-starts)

		status := nodeStatus()
		inParallel(claim.MaxMembers, 32, func(i int) {
			kubelet := mint()
			if i < len(kubelets) {
				kubelet = kubelets[i]
			} else {
				spec := claim.Spec{Addresses: []string{spotAddress(i)}, Tokens: claim.DigestsOf(kubelet, mint())}
				body, _ := json.Marshal(claim.New(spotName(i), spec)) // It is a plain struct.
				f.create(token.Value(invitation["token"]), claim.Collection, string(body))
			}
			f.create(kubelet, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": %q}, "status": {"addresses": [{"type": "InternalIP", "address": %q}], %s}`,
				spotName(i), spotAddress(i), status[1:]))
		})
		full := func(since time.Time) {
			f.Eventually("the daemon has every member", func() bool {
				seen := daemonsCopy.Get(cp.Host)
				return len(seen.Members) == claim.MaxMembers && seen.Synced.After(since)
			})
		}
		full(began)
		peak := memoryMB(b, cp.Machine.PID(daemonUnit), "VmHWM")
		b.Logf("the daemon peaked at %.0f MB as they joined", peak)
		// A daemon that starts reads its copy and lists everything.
		crashed := time.Now()
		cp.Machine.Crash(daemonUnit)
		full(crashed)
		s.add("joined-resident-MB", max(peak, memoryMB(b, cp.Machine.PID(daemonUnit), "VmHWM")))

		withAll := f.routineCalls()
		s.count("joined-extra-calls", max(withAll[0]-withNone[0], withAll[1]-withNone[1]))
	}
	s.report(b)
}

func totalStarts(cp *cluster.ControlPlane) (total int) {
	for _, starts := range cp.Machine.AllStarts() {
		total += starts
	}
	return total
}

// boot joins the machines, and returns their kubelets' tokens once all work.
func (f *fleet) boot(invitation map[string]string) []token.Value {
	ctx, cancel := context.WithTimeout(f.t.Context(), 10*time.Minute)
	defer cancel()
	server := "https://" + host.LocalAddress(f.Leader().Host.Ports.APIServer)
	root, kubelets := f.t.TempDir(), make([]token.Value, burstMachines)
	inParallel(burstMachines, burstMachines, func(i int) {
		h := &host.Host{Root: root + "/" + spotName(i)}
		m := join.Machine{Host: h, Dir: join.DefaultDir, Say: func(string, ...any) {}, Now: time.Now, Sleep: join.Sleep}
		assert.NoError(f.t, host.WriteAtomic(h.Path("/token"), []byte(invitation["token"]), 0o600))
		assert.NoError(f.t, m.Join(ctx, join.Request{
			Server: server, CA: []byte(invitation["ca"]), TokenFile: "/token", Name: spotName(i), Addresses: []string{spotAddress(i)}, NoServices: true,
		}))
		text, _ := h.ReadFile(join.DefaultDir + "/kubelet.kubeconfig")
		config, _ := kubeconfig.Parse(text)
		text, err := os.ReadFile(config.TokenFile)
		assert.NoError(f.t, err)
		kubelets[i] = token.Value(text)
	})
	require.False(f.t, f.t.Failed())
	return kubelets
}

// create posts an object until it is stored. It may be called from any goroutine.
func (f *fleet) create(bearer token.Value, collection, body string) {
	for deadline := time.Now().Add(3 * time.Minute); !f.t.Failed(); time.Sleep(100 * time.Millisecond) {
		code, answer, err := f.Leader().Try(bearer, http.MethodPost, collection, body)
		if code == http.StatusCreated || code == http.StatusConflict {
			return
		} else if time.Now().After(deadline) {
			f.t.Errorf("cannot add to %s: %d %s %v", collection, code, answer, err)
		}
	}
}

func inParallel(jobs, workers int, do func(i int)) {
	var running sync.WaitGroup
	for first := range workers {
		running.Go(func() {
			for i := first; i < jobs; i += workers {
				do(i)
			}
		})
	}
	running.Wait()
}
