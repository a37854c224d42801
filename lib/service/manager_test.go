package service_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/tests/kubebin"
	"github.com/muster-charm/muster/tests/machine"
)

var stableSnaps = service.Release{Channel: "1.34/stable"}

// awkward holds everything that systemd or a shell would make something of.
var awkward = service.Extra{
	"spaces": {" a  b\t"}, "quotes": {`'a' "b" \"c\`}, "dollar": {"$HOME ${X} $$ $(echo) `echo`"},
	"percent": {"memory.available<5%,%h%%"}, "empty": {""}, "json": {`{"a": [1; 2]} # é *`}, "repeated": {"b", "a"},
}

func newMachine(t *testing.T) *machine.Machine {
	t.Helper()
	m, err := machine.New(machine.Config{Root: t.TempDir(), Hostname: "cp-0"})
	require.NoError(t, err)
	t.Cleanup(m.Close)
	return m
}

func observe(t *testing.T, m *machine.Machine) *service.Manager {
	t.Helper()
	manager, err := service.Observe(m.Host)
	require.NoError(t, err)
	return manager
}

// ensure does what a hook does, with a manager of its own.
func ensure(t *testing.T, m *machine.Machine, r service.Release, spec service.Spec) {
	t.Helper()
	manager := observe(t, m)
	installed, err := manager.Installed()
	require.NoError(t, err)
	if !installed.Equal(r) {
		require.NoError(t, manager.Install(r, false))
	}
	require.NoError(t, manager.Ensure(r, spec))
}

func write(t *testing.T, h *host.Host, path, text string) {
	t.Helper()
	require.NoError(t, service.WriteFiles(h, service.Private(path, []byte(text))))
}

func forEachSource(t *testing.T, test func(*testing.T, *machine.Machine, service.Release)) {
	t.Run("snaps", func(t *testing.T) { test(t, newMachine(t), stableSnaps) })
	t.Run("tarball", func(t *testing.T) {
		m := newMachine(t)
		test(t, m, unpack(t, m.Host, nil))
	})
}

func scheduler(v, config string) service.Spec {
	return service.Spec{
		Name:  service.Scheduler,
		Flags: service.Flags{"v": v},
		Files: []service.File{service.Private("/etc/scheduler.yaml", []byte(config))},
		Reads: []string{"/etc/shared.crt"},
	}
}

func TestServiceRestartsOnlyForItsOwnInputs(t *testing.T) {
	forEachSource(t, func(t *testing.T, m *machine.Machine, r service.Release) {
		restarts := func(spec service.Spec) int {
			before := m.Starts(r.Unit(spec.Name))
			ensure(t, m, r, spec)
			return m.Starts(r.Unit(spec.Name)) - before
		}
		restarts(scheduler("2", "a"))
		calls := len(m.Calls())
		assert.Zero(t, restarts(scheduler("2", "a")))
		assert.Len(t, m.Calls(), calls+1, "a settled service costs one command")

		assert.Equal(t, 1, restarts(scheduler("3", "a")), "a flag")
		assert.Equal(t, 1, restarts(scheduler("3", "b")), "its own file")
		write(t, m.Host, "/etc/shared.crt", "new")
		assert.Equal(t, 1, restarts(scheduler("3", "b")), "a file that it reads")
		write(t, m.Host, "/etc/scheduler.yaml", "edited")
		assert.Equal(t, 1, restarts(scheduler("3", "b")), "an edit that is undone")
		write(t, m.Host, "/etc/other", "new")
		assert.Zero(t, restarts(scheduler("3", "b")), "another's file")

		require.NoError(t, m.Reboot())
		assert.True(t, m.Active(r.Unit(service.Scheduler)))
	})
}

func TestNewTarballRestartsOnlyTheChangedBinary(t *testing.T) {
	m := newMachine(t)
	for _, changes := range []map[string]string{nil, {serverBin + "kubelet": "#!/bin/sh\n"}} {
		r := unpack(t, m.Host, changes)
		ensure(t, m, r, service.Spec{Name: service.Kubelet})
		ensure(t, m, r, service.Spec{Name: service.Proxy})
	}
	assert.Equal(t, map[string]int{"kubelet.service": 2, "kube-proxy.service": 1}, m.AllStarts())
}

func TestInterruptedChangeEndsWithTheWantedFlagsRunning(t *testing.T) {
	forEachSource(t, func(t *testing.T, m *machine.Machine, r service.Release) {
		run := m.Host.Run
		// The retry wants either the same change, or the old configuration back.
		for _, retry := range []string{"3", "2"} {
			for stopAt, finished := 0, false; !finished; stopAt++ {
				ensure(t, m, r, scheduler("2", "2"))
				manager, steps := observe(t, m), 0
				step := func(string, string) error {
					if steps++; steps > stopAt {
						return errors.New("killed")
					}
					return nil
				}
				m.Host.BeforeStep = step
				m.Host.Run = func(name string, args ...string) ([]byte, error) {
					if err := step("", ""); err != nil {
						return nil, err
					}
					return run(name, args...)
				}
				finished = manager.Ensure(r, scheduler("3", "3")) == nil

				m.Host.BeforeStep, m.Host.Run = nil, run
				ensure(t, m, r, scheduler(retry, retry))
				require.Equal(t, []string{"--v=" + retry}, m.Command(r.Unit(service.Scheduler))[1:], "stopped at step %d", stopAt)
			}
		}
	})
}

func TestAwkwardValuesReachTheServiceUnchanged(t *testing.T) {
	forEachSource(t, func(t *testing.T, m *machine.Machine, r service.Release) {
		ensure(t, m, r, service.Spec{Name: service.Kubelet, Flags: service.Flags{"empty": "overridden"}, Extra: awkward})
		assert.Equal(t, awkward.Args(), m.Command(r.Unit(service.Kubelet))[1:])
	})
}

func TestRealBashSplitsASnapsArgsAsMeant(t *testing.T) {
	m := newMachine(t)
	ensure(t, m, stableSnaps, service.Spec{Name: service.Kubelet, Extra: awkward})
	script := `declare -a args="($(cat "$1"))"; printf '%s\n' "${args[@]}"`
	out, err := exec.Command("bash", "-c", script, "bash", m.Host.Path("/var/snap/kubelet/current/args")).Output()
	require.NoError(t, err)
	assert.Equal(t, strings.Join(awkward.Args(), "\n")+"\n", string(out))
}

func TestUnitsPassSystemdAnalyze(t *testing.T) {
	m := newMachine(t)
	r := unpack(t, m.Host, nil)
	for _, name := range service.Daemons() {
		ensure(t, m, r, service.Spec{Name: name, Extra: awkward})
	}
	require.NoError(t, service.InstallMuster(m.Host, true))
	require.NoError(t, observe(t, m).EnsureWebhook())

	args := []string{"verify", "--man=no"}
	for _, unit := range m.Host.Glob("/etc/systemd/system/*") {
		args = append(args, m.Host.Path(unit))
	}
	require.Len(t, args, 2+len(service.Daemons())+2)
	verify := exec.Command("systemd-analyze", args...)
	verify.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+t.TempDir())
	out, err := verify.CombinedOutput()
	require.NoError(t, err, "this test needs the systemd package installed\n%s", out)
	assert.NotContains(t, string(out), m.Host.Root, "systemd has a warning about a unit")
}

func TestOnlyOneSourceRunsAService(t *testing.T) {
	m := newMachine(t)
	unpacked := unpack(t, m.Host, nil)
	for _, step := range [][2]service.Release{{stableSnaps, unpacked}, {unpacked, stableSnaps}, {stableSnaps, unpacked}} {
		now, other := step[0], step[1]
		ensure(t, m, now, scheduler("2", "a"))
		require.NoError(t, m.Reboot())
		assert.True(t, m.Active(now.Unit(service.Scheduler)))
		assert.False(t, m.Active(other.Unit(service.Scheduler)))
		assert.Equal(t, now.Channel == "", m.Host.Exists("/usr/local/bin/kubectl"))
	}
}

func TestStockSnapsAreAdoptedWithoutARefresh(t *testing.T) {
	m := newMachine(t)
	ensure(t, m, stableSnaps, service.Spec{Name: service.APIServer, Flags: service.Flags{"v": "4"}})
	_, err := m.Host.Remove(host.StateDir)
	require.NoError(t, err)

	manager := observe(t, m)
	installed, err := manager.Installed()
	require.NoError(t, err)
	assert.Equal(t, stableSnaps, installed)
	assert.True(t, manager.Running(service.APIServer))
	assert.False(t, manager.Configured(service.APIServer))
	require.NoError(t, manager.Install(installed, false))
	assert.NotContains(t, strings.Join(m.Calls(), "\n"), "snap refresh")
}

func TestRealBinariesVetTheOperatorsFlags(t *testing.T) {
	bins, err := kubebin.Find()
	require.NoError(t, err)
	archive, err := bins.ServerTarball()
	require.NoError(t, err)
	m := newMachine(t)
	r, err := service.Unpack(m.Host, attach(t, archive))
	require.NoError(t, err)
	manager := observe(t, m)
	for _, name := range service.Daemons() {
		vet := func(flags service.Extra) error { return manager.Vet(r, service.Spec{Name: name, Extra: flags}) }
		assert.NoError(t, vet(service.Extra{"v": {"3"}}))
		assert.EqualError(t, vet(service.Extra{"no-such": {"s3cret"}}), string(name)+" has no flag no-such: correct or remove it")
		assert.EqualError(t, vet(service.Extra{"v": {"s3cret"}}), string(name)+" refuses the value of v: see "+string(name)+" --help")
	}
}

func TestNewBinaryRestartsTheWebhookBehindItsSocket(t *testing.T) {
	m := newMachine(t)
	hook := func() {
		require.NoError(t, service.InstallMuster(m.Host, true))
		require.NoError(t, observe(t, m).EnsureWebhook())
	}
	hook()
	hook()
	assert.Equal(t, map[string]int{"muster-webhook.socket": 1, "muster-webhook.service": 1}, m.AllStarts())

	require.NoError(t, os.WriteFile(m.Host.Executable, []byte("#!/bin/sh\n# newer\n"), 0o600))
	hook()
	assert.Equal(t, map[string]int{"muster-webhook.socket": 1, "muster-webhook.service": 2}, m.AllStarts())

	_, err := m.Host.Run("systemctl", "stop", "muster-webhook.socket")
	require.NoError(t, err)
	hook()
	assert.True(t, m.Active("muster-webhook.socket") && m.Active("muster-webhook.service"))
}

func TestSysctlsApplyOnce(t *testing.T) {
	settings := map[string]string{"kernel.panic": "10", "net.ipv4.conf.all.forwarding": "1", "net.ipv4.neigh.default.gc_thresh1": "128"}
	m := newMachine(t)
	require.NoError(t, service.SetSysctls(m.Host, settings))
	require.NoError(t, service.SetSysctls(m.Host, settings))
	assert.Equal(t, "10", m.Sysctl("kernel.panic"))
	assert.Len(t, m.Calls(), 1)
	for range 2 {
		assert.ErrorContains(t, service.SetSysctls(m.Host, map[string]string{"nett.x": "1"}), "/proc/sys/nett/x")
	}
}
