package scenario_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/rollout"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const fatalError = `open /fatal: "no such file"`

// exitOnFatal makes the services of each unit exit when a flag holds "fatal".
func exitOnFatal(units ...*cluster.ControlPlane) {
	for _, cp := range units {
		cp.Machine.ExitOn("fatal", fatalError)
	}
}

func startsOf(c *cluster.Cluster, service string) (starts int) {
	for _, cp := range c.ControlPlanes() {
		starts += cp.Machine.Starts(service)
	}
	return starts
}

func assertRunsWith(t *testing.T, c *cluster.Cluster, service, flag string) {
	t.Helper()
	for _, cp := range c.ControlPlanes() {
		assert.True(t, cp.Machine.Active(service), "%s on %s", service, cp)
		assert.Contains(t, cp.Machine.Command(service), flag, cp.Name)
	}
}

func TestOptionsThatStopAServiceAreUndoneOnOneUnitAndTriedOnNoOther(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Units: 3, Snaps: true})
	exitOnFatal(c.ControlPlanes()...)
	for option, name := range map[string]string{
		"api-extra-args": "kube-apiserver", "controller-manager-extra-args": "kube-controller-manager",
		"scheduler-extra-args": "kube-scheduler", "kubelet-extra-args": "kubelet", "proxy-extra-args": "kube-proxy",
	} {
		unit := "snap." + name + ".daemon"
		restartedBy(c, c.CP(0), settingOption(c, option, "v=1"))
		before := startsOf(c, unit)
		restartedBy(c, c.CP(0), settingOption(c, option, "v=fatal"))
		assert.Empty(t, cluster.Changes(c.UpdateStatus()...), option)
		assert.Equal(t, before+2, startsOf(c, unit), "%s: one start with the change, and one without", option)
		assertRunsWith(t, c, unit, "--v=1")
		for _, cp := range c.ControlPlanes() {
			assertUnitStatus(t, cp, hooktool.Blocked, "cannot use option "+option)
			assert.Contains(t, cp.Status.Message, fatalError)
		}

		restartedBy(c, c.CP(0), settingOption(c, option, "v=1"))
		assert.Equal(t, before+2, startsOf(c, unit), "%s: going back restarts nothing", option)
		assert.Equal(t, hooktool.Active, c.CP(2).Status.State)
	}
}

func TestARefusalOutlivesItsUnitAndHoldsUpNoOtherChange(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Units: 2, Config: map[string]string{"api-extra-args": "v=1"}})
	exitOnFatal(c.ControlPlanes()...)
	restartedBy(c, c.CP(0), settingOption(c, "api-extra-args", "v=fatal"))
	tried := slices.MaxFunc(c.ControlPlanes(), func(a, b *cluster.ControlPlane) int {
		return a.Machine.Starts("kube-apiserver") - b.Machine.Starts("kube-apiserver")
	})
	c.AfterHook(func(r *juju.Record) {
		if strings.HasPrefix(r.Unit.Name, "cp/") {
			assert.NotContains(t, c.On(r.Unit).Machine.Command("kube-apiserver"), "--v=fatal", "%s", r)
		}
	})

	fresh := c.AddControlPlane()
	c.Settle()
	tried.Remove()
	c.Settle()
	fresh.Elect()
	c.UpdateStatus()
	assertUnitStatus(t, fresh, hooktool.Blocked, fatalError)

	certificate := fresh.ReadFile(host.ServerCert)
	assert.Equal(t, 1, restartedBy(c, fresh, settingOption(c, "extra_sans", "k8s.example.test"))["kube-apiserver"])
	assert.NotEqual(t, certificate, fresh.ReadFile(host.ServerCert))
	assertRunsWith(t, c, "kube-apiserver", "--v=1")
}

func TestRefusedOptionsAreTriedAgainWhenTheirFileChangesOrOnRequest(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	cp, file := c.CP(0), filepath.Join(t.TempDir(), "fatal.yaml")
	assert.Contains(t, cp.Run("restart", juju.Params{"retry": true}).Failure, "has undone no change")
	exitOnFatal(cp)
	assert.Equal(t, 2, restartedBy(c, cp, settingOption(c, "api-extra-args", "tracing-config-file="+file))["kube-apiserver"])

	require.NoError(t, os.WriteFile(file, []byte("kind: Tracing"), 0o600))
	assert.Equal(t, 2, restartedBy(c, cp, func() { cp.UpdateStatus() })["kube-apiserver"])

	cp.Machine.ExitOn("fatal", "")
	assert.Empty(t, restartedBy(c, cp, func() { cp.UpdateStatus() }))
	assert.Equal(t, 1, restartedBy(c, cp, func() { cp.MustRun("restart", juju.Params{"retry": true}) })["kube-apiserver"])
	assert.Equal(t, hooktool.Active, cp.Status.State, cp.Status.Message)
}

// onRestart calls do after each restart of a unit's API server.
func onRestart(cp *cluster.ControlPlane, do func(command []string)) {
	run := cp.Host.Run
	cp.Host.Run = func(name string, args ...string) ([]byte, error) {
		out, err := run(name, args...)
		if slices.Equal(args, []string{"restart", "kube-apiserver.service"}) {
			do(cp.Machine.Command("kube-apiserver"))
		}
		return out, err
	}
}

func TestALoneServerThatNeverBecomesReadyIsBackWithinAMinute(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	cp := c.CP(0)
	var restarts []time.Time
	onRestart(cp, func(command []string) {
		cp.APIDown, restarts = slices.Contains(command, "--secure-port=1"), append(restarts, c.Now())
	})
	restartedBy(c, cp, settingOption(c, "api-extra-args", "secure-port=1"))
	c.UpdateStatus()
	require.Len(t, restarts, 2)
	assert.Less(t, restarts[1].Sub(restarts[0]), 40*time.Second, "by the cluster's fake clock")
	assertUnitStatus(t, cp, hooktool.Blocked, "cannot use option api-extra-args")
}

func TestASlowStartIsNotTakenForABadChange(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	cp := c.CP(0)
	var readyAt time.Time
	onRestart(cp, func([]string) { readyAt = c.Now().Add(50 * time.Second) })
	run := cp.Host.Run
	cp.Host.Run = func(name string, args ...string) ([]byte, error) {
		defer func() { cp.APIDown = c.Now().Before(readyAt) }()
		return run(name, args...)
	}
	restartedBy(c, cp, settingOption(c, "api-extra-args", "v=1"))
	c.UpdateStatus()
	assertRunsWith(t, c, "kube-apiserver", "--v=1")
	assert.Equal(t, hooktool.Active, cp.Status.State, cp.Status.Message)
}

func TestABinaryThatDoesNotStartIsUndoneAndHoldsUpTheRoll(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Units: 2})
	old := c.CP(0).Machine.Command("kube-apiserver")[0]
	for _, cp := range c.ControlPlanes() {
		onRestart(cp, func(command []string) {
			cp.APIDown = !strings.HasSuffix(command[0], strings.TrimPrefix(old, c.CP(0).Host.Root))
		})
	}
	before, version := startsOf(c, "kube-apiserver"), c.App.Version
	c.Attach("kubernetes", kubernetesTarball(t, "v1.35.7"))
	c.Settle()
	c.UpdateStatus()
	assert.Empty(t, cluster.Changes(c.UpdateStatus()...))
	assert.Equal(t, before+2, startsOf(c, "kube-apiserver"))
	assert.Equal(t, version, c.App.Version)
	first := c.On(c.Unit(rollout.ParseTurn(c.Peers().AppBag(c.App)[rollout.Key]).Unit))
	assert.False(t, first.APIDown)
	assertUnitStatus(t, first, hooktool.Blocked, "is back on its last good binary")
	assertUnitStatus(t, c.CP(1-first.Number), hooktool.Waiting, "the restart on "+first.Name+" failed")

	c.AttachResources()
	c.WaitActive()
	assert.Equal(t, before+2, startsOf(c, "kube-apiserver"))
}

func TestAHookKilledAnywhereInARollbackStillGoesBack(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Unwatched: true, Config: map[string]string{"api-extra-args": "v=1"}})
	cp := c.CP(0)
	exitOnFatal(cp)
	for n, killed := 1, true; killed; n += 2 {
		c.App.SetConfig(map[string]string{"api-extra-args": "v=fatal" + strings.Repeat("!", n)})
		cp.Step() // It asks for a turn, and grants it.
		cp.KillAtStep(n)
		killed = cp.Step().Killed
		require.True(t, killed || n > 10, "the hook did nothing")
		c.Settle()
		assertRunsWith(t, c, "kube-apiserver", "--v=1")
		require.Equal(t, hooktool.Blocked, cp.Status.State, "killed at %d: %s", n, cp.Status.Message)
	}
}

func TestAControllerManagerThatExitsOnlyWithTheLeaseGoesBackThen(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	cp := c.CP(0)
	restartedBy(c, cp, settingOption(c, "controller-manager-extra-args", "v=fatal"))
	require.Equal(t, hooktool.Active, cp.Status.State)

	cp.Machine.ExitOn("fatal", "Error starting controllers")
	cp.Machine.Crash("kube-controller-manager")
	c.UpdateStatus()
	assertRunsWith(t, c, "kube-controller-manager", "--v=2")
	assertUnitStatus(t, cp, hooktool.Blocked, "cannot use option controller-manager-extra-args")
}

func TestAnOutageOfTheAPICondemnsNoOptionOfAnotherService(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	cp := c.CP(0)
	cp.APIDown = true
	exitOnFatal(cp)
	assert.Empty(t, restartedBy(c, cp, settingOption(c, "scheduler-extra-args", "v=fatal")))

	cp.APIDown = false
	cp.Machine.ExitOn("fatal", "")
	c.UpdateStatus()
	assertRunsWith(t, c, "kube-scheduler", "--v=fatal")
}

func TestTheOperatorsOwnCertificateIsWatchedForExpiry(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	cp, file := c.CP(0), filepath.Join(t.TempDir(), "public.crt")
	require.NoError(t, os.WriteFile(file, cp.ReadFile(host.ServerCert), 0o600))
	restartedBy(c, cp, settingOption(c, "api-extra-args", "tls-sni-cert-key="+file+",/public.key:api.example"))
	assert.Contains(t, strings.Join(cp.Machine.Command("muster-webhook"), " "), ":"+file)

	c.Advance(servingCertificate(t, cp).NotAfter.Sub(c.Now()) - 2*day)
	c.UpdateStatus()
	assert.Contains(t, cp.Status.Message, "certificate "+file+" expires on")
}
