package scenario_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

var force = juju.Params{"force": true}

func TestAChannelThatSkipsOrGoesBackNeedsForce(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Snaps: true, Config: map[string]string{"channel": "latest/stable"}})
	cp := c.CP(0)
	for _, step := range []struct{ minor, why string }{
		{"1.34", "is a downgrade from 1.35 to 1.34"},
		{"1.36", "skips a minor version from 1.34 to 1.36"},
	} {
		assert.Empty(t, restartedBy(c, cp, func() {
			settingOption(c, "channel", step.minor+"/stable")()
			c.Settle()
			assert.Contains(t, cp.Run("upgrade", nil).Failure, step.why)
		}))
		assertUnitStatus(t, cp, hooktool.Blocked, step.why)

		restartedBy(c, cp, func() { cp.MustRun("upgrade", force) })
		assert.Equal(t, step.minor+".0", c.App.Version)
	}
	restartedBy(c, cp, settingOption(c, "channel", "latest/stable"))
	assert.Contains(t, cp.Run("upgrade", nil).Failure, "name a numbered track")
}

func TestAnUpgradeThatMeetsAnOutageGoesOnAfterIt(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	cp, outage := c.CP(0), true
	restartedBy(c, cp, func() { c.Attach("kubernetes", kubernetesTarball(t, "v1.36.1")) })
	onRestart(cp, func([]string) { cp.APIDown = outage })
	cp.MustRun("upgrade", force)
	cp.Step()
	require.True(t, cp.APIDown)

	cp.APIDown, outage = false, false
	c.Settle()
	c.UpdateStatus()
	assert.Equal(t, "1.36.1", c.App.Version)
}

func TestAUnitAddedInMidUpgradeStartsOnTheOthersChannel(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Snaps: true, Config: map[string]string{"channel": "1.33/stable"}})
	restartedBy(c, c.CP(0), settingOption(c, "channel", "1.34/stable"))
	fresh := c.AddControlPlane()
	c.Settle()
	c.UpdateStatus()
	assert.Contains(t, fresh.Machine.Calls(), "snap install kube-apiserver --channel=1.33/stable")
	assertUnitStatus(t, fresh, hooktool.Blocked, "needs an upgrade from 1.33")

	restartedBy(c, fresh, func() { fresh.MustRun("upgrade", nil) })
	restartedBy(c, fresh, settingOption(c, "channel", "1.35/stable"))
	assert.Contains(t, fresh.Run("upgrade", nil).Failure, "two minor versions ahead of cp/0")
}

func TestANewUnitDoesNotStartOnATarballThatTheOthersRefuse(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	c.Attach("kubernetes", kubernetesTarball(t, "v1.33.1"))
	fresh := c.AddControlPlane()
	c.Settle()
	assertUnitStatus(t, c.CP(0), hooktool.Blocked, "is a downgrade from 1.34 to 1.33")
	assertUnitStatus(t, fresh, hooktool.Waiting, "to start on 1.34, attach its tarball")
	assert.Zero(t, fresh.Machine.Starts("kube-apiserver"))

	c.AttachResources()
	c.WaitActive()
}
