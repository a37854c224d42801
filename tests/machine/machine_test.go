package machine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster/relay"
	"github.com/muster-charm/muster/tests/machine"
)

// fixture is a machine with helpers that fail its test.
type fixture struct {
	*machine.Machine
	t *testing.T
}

func newFixture(t *testing.T, config machine.Config) fixture {
	config.Root, config.Hostname = t.TempDir(), "cp-0"
	m, err := machine.New(config)
	require.NoError(t, err)
	t.Cleanup(m.Close)
	return fixture{m, t}
}

// write puts a file on the machine. ROOT in its text stands for the machine's root.
func (f fixture) write(path, text string) {
	path = f.Host.Path(path)
	require.NoError(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(f.t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "ROOT", f.Host.Root)), 0o755))
}

func (f fixture) unit(name, text string) { f.write("/etc/systemd/system/"+name, text) }

func (f fixture) try(line string) (string, error) {
	words := strings.Fields(strings.ReplaceAll(line, "ROOT", f.Host.Root))
	out, err := f.Host.Run(words[0], words[1:]...)
	return string(out), err
}

func (f fixture) run(line string) string {
	f.t.Helper()
	out, err := f.try(line)
	require.NoError(f.t, err)
	return out
}

func (f fixture) refuses(line string, code int, message string) {
	f.t.Helper()
	_, err := f.try(line)
	var failed *host.CommandError
	require.ErrorAs(f.t, err, &failed, line)
	assert.Equal(f.t, code, failed.Code, line)
	assert.Contains(f.t, failed.Stderr, message, line)
}

const service = "[Install]\nWantedBy=multi-user.target\n[Service]\nExecStart=/bin/true"

func TestSystemctlRefusesWhatSystemdWould(t *testing.T) {
	m := newFixture(t, machine.Config{})
	m.refuses("systemctl start a", 5, "a.service not found")
	m.refuses("systemctl stop a", 5, "not loaded")
	m.refuses("systemctl disable --now a", 1, "does not exist")
	m.refuses("systemctl bounce a", 1, "Unknown command verb")
	m.refuses("systemctl start --quickly a", 1, "unrecognized option")

	m.unit("a.service", service)
	m.run("systemctl start a")
	m.unit("a.service.d/more.conf", "[Service]\nExecStart=\nExecStart=/bin/true new")
	m.refuses("systemctl restart a", 1, "daemon-reload")
	assert.Equal(t, 1, m.Starts("a"))
	m.run("systemctl daemon-reload")
	m.run("systemctl restart a")
	assert.Equal(t, []string{"/bin/true", "new"}, m.Command("a"))

	for _, bad := range []string{` "open`, ` 100%d`, ` \q`, "\nExecStart=/bin/true", " a\nb"} {
		m.unit("b.service", service+bad)
		m.run("systemctl daemon-reload")
		m.refuses("systemctl restart b", 1, "bad unit file setting")
	}
}

func TestCommandLinesAreReadAsSystemdReadsThem(t *testing.T) {
	m := newFixture(t, machine.Config{})
	m.unit("a.service", service+` "a  b" 'c"d' "e\"\\\n\x41" "" \
# A comment does not end the line.
  100%% $$HOME "x${TWO}y" $TWO ${UNSET} $UNSET --price=$5
Environment="TWO=1 2"`)
	m.run("systemctl start a")
	assert.Equal(t, []string{"/bin/true", "a  b", `c"d`, "e\"\\\nA", "", "100%", "$HOME", "x1 2y", "1", "2", "", "--price=$5"}, m.Command("a"))
}

func TestShowFollowsTheLifeOfAService(t *testing.T) {
	m := newFixture(t, machine.Config{})
	m.unit("a.service", service+"\nRestart=always")
	m.unit("b.service", service)
	m.unit("c.service", service+"-missing")
	m.run("systemctl enable a")
	assert.False(t, m.Active("a"))
	m.run("systemctl start a a b c")
	assert.Equal(t, map[string]int{"a.service": 1, "b.service": 1}, m.AllStarts())
	invocation := m.run("systemctl show --property=InvocationID a")

	m.Crash("a")
	m.Crash("b")
	assert.NotEqual(t, invocation, m.run("systemctl show --property=InvocationID a"))
	assert.Equal(t, "NRestarts=1\nLoadState=loaded\nActiveState=active\n\n"+
		"NRestarts=0\nLoadState=loaded\nActiveState=failed\n\n"+
		"NRestarts=0\nLoadState=loaded\nActiveState=failed\n\n"+
		"NRestarts=0\nLoadState=not-found\nActiveState=inactive\n",
		m.run("systemctl show --property=LoadState,ActiveState,NRestarts a b c d"))

	m.run("systemctl start b")
	require.NoError(t, m.Reboot())
	assert.True(t, m.Active("a"))
	assert.False(t, m.Active("b"))
	m.run("systemctl disable --now a")
	assert.False(t, m.Active("a") || m.Enabled("a"))
}

func TestAServiceFollowsTheSocketThatItRequires(t *testing.T) {
	m := newFixture(t, machine.Config{})
	m.unit("a.socket", "[Socket]\nListenStream=127.0.0.1:1")
	m.refuses("systemctl start a.socket", 1, "a.service not loaded")
	m.unit("a.service", service+"\n[Unit]\nRequires=a.socket")
	m.run("systemctl start a")
	m.run("systemctl restart a")
	assert.Equal(t, map[string]int{"a.socket": 1, "a.service": 2}, m.AllStarts())
	m.run("systemctl restart a.socket")
	assert.Equal(t, map[string]int{"a.socket": 2, "a.service": 3}, m.AllStarts())
	m.run("systemctl stop a.socket")
	assert.False(t, m.Active("a"))
}

func TestSnapRefusesWhatSnapdWould(t *testing.T) {
	m := newFixture(t, machine.Config{})
	m.refuses("snap install kubelet --channel=1.35/stable", 1, "--classic")
	m.refuses("snap install kubeletto", 1, "not found")
	m.refuses("snap install kube-apiserver --channel=9.9/stable", 1, "not available")
	m.refuses("snap refresh kube-apiserver", 1, "not installed")
	m.refuses("snap set kube-apiserver args=", 1, "not installed")
	assert.Empty(t, m.run("snap list"))
	m.run("snap install kube-apiserver")
	m.refuses("snap get kube-apiserver args", 1, `no "args" configuration option`)
}

func TestSnapDaemonRunsWithItsArgs(t *testing.T) {
	const daemon = "snap.kubelet.daemon"
	m := newFixture(t, machine.Config{})
	m.run("snap install kubelet --channel=1.34/stable --classic")
	assert.True(t, m.Enabled(daemon))
	assert.False(t, m.Active(daemon), "it has no arguments yet")

	_, err := m.Host.Run("snap", "set", "kubelet", `args=--a="b \"c\" \$d \e" --f='$g'`)
	require.NoError(t, err)
	m.run("systemctl restart " + daemon)
	assert.Equal(t, []string{`--a=b "c" $d \e`, "--f=$g"}, m.Command(daemon)[1:])

	m.run("snap refresh kubelet --channel=1.34/edge")
	assert.Equal(t, 1, m.Starts(daemon))
	m.run("snap refresh kubelet --channel=1.35/stable")
	assert.Equal(t, 2, m.Starts(daemon))
	assert.Contains(t, m.run("snap list"), "kubelet  1.35.0  2  1.35/stable")
	assert.Equal(t, "Kubernetes v1.35.0\n", m.run("ROOT/snap/kubelet/current/kubelet --version"))

	m.run(`snap set kubelet args=--a="$HOME"`)
	m.run("systemctl restart " + daemon)
	assert.False(t, m.Active(daemon), "the real snap would expand the variable")
}

func TestSysctlOnlyRecords(t *testing.T) {
	m := newFixture(t, machine.Config{})
	m.refuses("sysctl --load=ROOT/a.conf", 255, "cannot open")
	m.write("/a.conf", "# A comment.\nno.such = 1\nkernel.panic = 10\n")
	m.refuses("sysctl --load=ROOT/a.conf", 1, "/proc/sys/no/such")
	assert.Equal(t, "10", m.Sysctl("kernel.panic"))

	m.write("/run/systemd/container", "lxc")
	m.write("/a.conf", "kernel.panic = 20\n")
	m.refuses("sysctl --load=ROOT/a.conf", 1, "permission denied")
	assert.Equal(t, "10", m.Sysctl("kernel.panic"))
}

func TestMachineStaysInsideItsRoot(t *testing.T) {
	_, err := machine.New(machine.Config{Root: "relative"})
	assert.ErrorContains(t, err, "give an absolute directory")
	_, err = machine.New(machine.Config{Root: t.TempDir(), Live: []string{"kubelet"}})
	assert.ErrorContains(t, err, "cannot run kubelet")

	m, other := newFixture(t, machine.Config{}), newFixture(t, machine.Config{})
	other.write("/program", "#!/bin/sh\n")
	_, err = m.Host.Run(other.Host.Path("/program"), "--version")
	assert.ErrorContains(t, err, "not found")
	_, err = other.try("ROOT/program")
	assert.ErrorContains(t, err, "only with --version")
}

func TestAnotherProcessReachesTheMachine(t *testing.T) {
	m := newFixture(t, machine.Config{})
	shim, err := relay.BuildShim(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, m.InstallCommands(shim))
	remote, err := host.FromEnv(func(string) string { return strings.TrimPrefix(m.Host.Environ(), host.EnvVar+"=") })
	require.NoError(t, err)

	out, err := remote.Run("systemctl", "show", "--property=Id", "a")
	require.NoError(t, err)
	assert.Equal(t, "Id=a.service\n", string(out))
	_, err = remote.Run("systemctl", "start", "a")
	assert.ErrorContains(t, err, "exited with code 5: Failed to start a.service")
	assert.Equal(t, []string{"systemctl show --property=Id a", "systemctl start a"}, m.Calls())
}
