package scenario_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/rollout"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// unitsRunningWith returns the units whose API server was last started with a flag.
func unitsRunningWith(c *cluster.Cluster, flag string) (units []string) {
	for _, cp := range c.ControlPlanes() {
		if slices.Contains(cp.Machine.Command("kube-apiserver"), flag) {
			units = append(units, cp.Name)
		}
	}
	return units
}

// insistOnTurns fails the test if a hook restarts an API server, or writes its
// unit, without a grant that was committed before the hook began.
func insistOnTurns(t *testing.T, c *cluster.Cluster) {
	var holder string
	c.AfterHook(func(r *juju.Record) {
		wrote := slices.ContainsFunc(r.Files, func(file string) bool { return strings.HasSuffix(file, "/kube-apiserver.service") })
		if wrote || slices.Contains(r.Commands, "systemctl restart kube-apiserver.service") {
			assert.Equal(t, holder, r.Unit.Name, "%s acted out of turn", r)
		}
		holder = rollout.ParseTurn(c.Peers().AppBag(c.App)[rollout.Key]).Unit
	})
}

func TestAChangeRollsThroughTheUnitsOneAtATime(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Units: 3})
	insistOnTurns(t, c)
	restarted := restartedBy(c, c.CP(2), settingOption(c, "api-extra-args", `audit-log-format="$a 'b' 5%"`))

	assert.Equal(t, map[string]int{"kube-apiserver": 1}, restarted)
	assert.Len(t, unitsRunningWith(c, `--audit-log-format=$a 'b' 5%`), 3)
	assert.NotContains(t, c.Peers().AppBag(c.App), rollout.Key)
	for _, cp := range c.ControlPlanes() {
		assert.Equal(t, hooktool.Active, cp.Status.State, cp.Status.Message)
	}
}

// stallRoll starts a roll in which the first server comes back neither with the change
// nor without it, as in an outage of etcd, and returns its unit.
func stallRoll(t *testing.T, c *cluster.Cluster) *cluster.ControlPlane {
	t.Helper()
	c.App.SetConfig(map[string]string{"api-extra-args": "v=1"})
	for c.Peers().AppBag(c.App)[rollout.Key] == "" {
		require.NotNil(t, c.Step())
	}
	first := c.On(c.Unit(rollout.ParseTurn(c.Peers().AppBag(c.App)[rollout.Key]).Unit))
	first.APIDown = true
	c.Settle()
	require.Empty(t, unitsRunningWith(c, "--v=1"))
	return first
}

func TestAServerThatDoesNotComeBackStopsTheRollUntilTheOptionIsCorrected(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Units: 3})
	insistOnTurns(t, c)
	first := stallRoll(t, c)
	for _, cp := range c.ControlPlanes() {
		cp.Elect()
		c.UpdateStatus()
	}
	assert.Empty(t, unitsRunningWith(c, "--v=1"))
	assert.Empty(t, cluster.Changes(c.UpdateStatus()...))
	for _, cp := range c.ControlPlanes() {
		if cp == first {
			assertUnitStatus(t, cp, hooktool.Blocked, "see journalctl -u kube-apiserver.service")
		} else {
			assertUnitStatus(t, cp, hooktool.Waiting, "the restart on "+first.Name+" failed: it is not ready")
		}
	}

	c.App.SetConfig(map[string]string{"api-extra-args": "v=2"})
	first.APIDown = false
	c.Settle()
	assert.Len(t, unitsRunningWith(c, "--v=2"), 3)
}

func TestUndoingAStalledChangeRestartsNoOtherUnit(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Units: 2})
	first := stallRoll(t, c)
	other := c.CP(1 - first.Number)
	first.APIDown = false
	assert.Empty(t, restartedBy(c, other, func() { c.App.ResetConfig("api-extra-args") }))
	assert.Empty(t, unitsRunningWith(c, "--v=1"))
	c.WaitActive()
}

func TestAStalledRollGoesOnWhenItsUnitRecoversOrIsRemoved(t *testing.T) {
	t.Parallel()
	for name, cure := range map[string]func(*cluster.ControlPlane){
		"recovers":         func(cp *cluster.ControlPlane) { cp.APIDown = false },
		"is removed":       func(cp *cluster.ControlPlane) { cp.Remove() },
		"is lost entirely": func(cp *cluster.ControlPlane) { cp.ForceRemove() },
	} {
		t.Run(name, func(t *testing.T) {
			c := startServices(t, cluster.Options{Units: 3})
			cure(stallRoll(t, c))
			c.UpdateStatus()
			assert.Len(t, unitsRunningWith(c, "--v=1"), len(c.ControlPlanes()))
		})
	}
}

func TestAServerThatServesNobodyNeedsNoTurn(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Units: 3})
	c.CP(0).Pause()
	_, err := c.CP(1).Host.Run("systemctl", "stop", "kube-apiserver")
	require.NoError(t, err)
	c.App.SetConfig(map[string]string{"api-extra-args": "v=1"})
	c.Settle()
	assert.Equal(t, []string{"cp/1"}, unitsRunningWith(c, "--v=1"))
	assertUnitStatus(t, c.CP(2), hooktool.Waiting, "for a turn to restart the API server")

	// With a new key the webhook is a stranger to the running server.
	require.NoError(t, os.Remove(c.CP(2).Host.Path(host.WebhookKey)))
	c.CP(2).UpdateStatus()
	assert.Equal(t, []string{"cp/1", "cp/2"}, unitsRunningWith(c, "--v=1"))
}

func TestAHookKilledAnywhereInARollLosesNoRestartAndNoTurn(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Units: 2, Unwatched: true})
	insistOnTurns(t, c)
	leader, round := c.CP(0), 0
	for _, kill := range []func(n int){leader.KillAtStep, leader.KillAtCall} {
		for n, killed := 1, true; killed; n++ {
			round++
			flag := "request-timeout=" + strings.Repeat("1", 1+round%2) + "s"
			c.App.SetConfig(map[string]string{"api-extra-args": flag})
			leader.Step() // It asks for a turn, and grants it.
			kill(n)
			killed = leader.Step().Killed
			require.True(t, killed || n > 5, "the hook did nothing")
			c.Settle()
			require.Len(t, unitsRunningWith(c, "--"+flag), 2, "killed at %d", n)
			require.NotContains(t, c.Peers().AppBag(c.App), rollout.Key)
		}
	}
}
