package e2e_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/juju/charm/v12"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/charm/pack/packer"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/machine"
	"github.com/muster-charm/muster/tests/proc"
)

const webhookUnit = "muster-webhook.service"

// threeUnits is three API servers on one etcd, which serve the pool vm.
type threeUnits struct {
	*cluster.Cluster
	vm *cluster.Pool
}

func TestThreeAPIServersOnOneEtcd(t *testing.T) {
	runInTurn(t)
	c := cluster.Start(t, quick(cluster.Options{
		Units: 3, Unwatched: true, Config: map[string]string{"rotation-overlap": shortOverlap.String()},
	}))
	s := threeUnits{c, c.AddPool("vm", 2)}
	c.Settle()

	t.Run("every API server refuses a revoked token in time", s.revocation)
	t.Run("a rotation fails no request", s.rotation)
	t.Run("a charm refresh replaces the webhooks and fails no request", s.refresh)
	t.Run("a join, an election and the leader's removal refuse no token", s.churn)
}

func (s threeUnits) assertOneTokenFile(t *testing.T) {
	t.Helper()
	for _, cp := range s.ControlPlanes() {
		assert.True(t, slices.Equal(s.Leader().ReadFile(host.TokenFile), cp.ReadFile(host.TokenFile)), "%s has another token file", cp)
	}
}

func (s threeUnits) revocation(t *testing.T) {
	leaked := s.vm.Worker(1)
	traffic := startTraffic(t, s.Cluster, s.vm.Worker(0))
	assertRefusedInTime(t, s.Cluster, leaked.All(), func() {
		results := s.MustRun("revoke-tokens", juju.Params{"unit": leaked.Name, "reason": "leaked"})
		assert.Equal(t, "3", results["count"])
		assert.Equal(t, "cp/1, cp/2", results["pending"])
	})

	t.Log("The holder's new tokens work everywhere.")
	traffic.follow(leaked)
	traffic.awaitRound()
	s.assertOneTokenFile(t)
}

func (s threeUnits) rotation(t *testing.T) {
	w := s.vm.Worker(0)
	rotate(t, s.Cluster, startTraffic(t, s.Cluster, s.vm.Workers()...), w, func() {})
	s.assertOneTokenFile(t)
}

// packRevision packs the charm with another version, and so another binary.
func (s threeUnits) packRevision(t *testing.T, version string) *juju.Charm {
	packed, err := packer.Pack(t.Context(), packer.Config{Dist: t.TempDir(), Version: version})
	require.NoError(t, err)
	archive, err := charm.ReadCharmArchive(packed.Charm)
	require.NoError(t, err)
	muster := s.Muster()
	return muster.With(func(hook *juju.Context) error {
		if hook.Record.Hook == "upgrade-charm" {
			require.NoError(t, os.RemoveAll(hook.Unit.CharmDir))
			require.NoError(t, proc.WriteProgram(func() error { return archive.ExpandTo(hook.Unit.CharmDir) }))
		}
		return muster.Dispatch(hook)
	})
}

func (s threeUnits) refresh(t *testing.T) {
	const version = "refreshed"
	revision := s.packRevision(t, version)
	want := map[*cluster.ControlPlane]map[string]int{}
	for _, cp := range s.ControlPlanes() {
		want[cp] = cp.Machine.AllStarts()
		want[cp][webhookUnit]++
	}
	w := s.vm.Worker(0)
	held, restarts := w.Tokens, w.Restarts

	traffic := startTraffic(t, s.Cluster, w)
	s.App.Refresh(revision)
	s.Settle()
	traffic.awaitRound()

	for _, cp := range s.ControlPlanes() {
		running, err := runOnUnit(cp, fmt.Sprintf("/proc/%d/exe --version", cp.Machine.PID(webhookUnit)), "")
		require.NoError(t, err, running)
		assert.Equal(t, "muster "+version+"\n", running)
		assert.Equal(t, want[cp], cp.Machine.AllStarts(), "on %s the webhook restarts once, and nothing else does", cp)
	}
	assert.Equal(t, held, w.Tokens)
	assert.Equal(t, restarts, w.Restarts, "the worker's kubelet restarted")
}

func (s threeUnits) churn(t *testing.T) {
	starts := map[*cluster.ControlPlane]map[string]int{}
	for _, cp := range s.ControlPlanes() {
		starts[cp] = cp.Machine.AllStarts()
	}
	traffic := startTraffic(t, s.Cluster, s.vm.Worker(0))
	holdings := func() map[string]charms.Tokens {
		held := map[string]charms.Tokens{}
		for _, w := range s.vm.Workers() {
			held[w.Name] = w.Tokens
		}
		return held
	}
	step := func(what string, change func()) {
		t.Log(what)
		before := holdings()
		change()
		s.Settle()
		traffic.awaitRound()
		after := holdings()
		maps.DeleteFunc(after, func(unit string, _ charms.Tokens) bool { return before[unit] == charms.Tokens{} })
		assert.Equal(t, before, after, "a worker's tokens changed")
		s.assertOneTokenFile(t)
	}
	join := func() { traffic.follow(s.vm.Add()) }

	step("A worker joins.", join)
	step("Another unit is elected.", s.CP(1).Elect)

	leader := s.Leader()
	traffic.expectToStop(leader)
	step("The leader is removed.", leader.Remove)
	require.True(t, leader.Gone())
	assert.False(t, leader.Machine.Active(machine.APIServer))

	step("A worker joins under the third leader.", join)
	s.WaitActive()
	for _, cp := range s.ControlPlanes() {
		assert.Equal(t, starts[cp], cp.Machine.AllStarts(), "a service of %s restarted", cp)
	}
}
