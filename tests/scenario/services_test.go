package scenario_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/machine"
)

// startServices returns a Full cluster whose units are all active.
func startServices(t *testing.T, options cluster.Options) *cluster.Cluster {
	t.Helper()
	options.Mode = cluster.Full
	c := cluster.Start(t, options)
	c.WaitActive()
	c.UpdateStatus() // It shares the day of the tokens' last use.
	return c
}

// restartedBy returns how often each systemd unit of cp starts when the model
// settles after a change.
func restartedBy(c *cluster.Cluster, cp *cluster.ControlPlane, change func()) map[string]int {
	before := cp.Machine.AllStarts()
	change()
	c.Settle()
	restarted := map[string]int{}
	for unit, starts := range cp.Machine.AllStarts() {
		if starts > before[unit] {
			restarted[strings.TrimSuffix(unit, ".service")] = starts - before[unit]
		}
	}
	return restarted
}

func settingOption(c *cluster.Cluster, option, value string) func() {
	return func() { c.App.SetConfig(map[string]string{option: value}) }
}

func kubernetesTarball(t *testing.T, version string) []byte {
	t.Helper()
	archive, err := machine.KubernetesResource(version)
	require.NoError(t, err)
	return archive
}

func assertUnitStatus(t *testing.T, cp *cluster.ControlPlane, state hooktool.State, message string) {
	t.Helper()
	assert.Equal(t, state, cp.Status.State, "%s: %s", cp, cp.Status.Message)
	assert.Contains(t, cp.Status.Message, message, cp.Name)
}

func TestASettledUnitRunsEverythingAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	cp := c.CP(0)
	for _, name := range service.Daemons() {
		assert.True(t, cp.Machine.Active(string(name)) && cp.Machine.Enabled(string(name)), name)
	}
	assert.True(t, cp.Host.Exists("/usr/local/bin/muster") && cp.Host.Exists("/opt/cni/bin/portmap"))
	assert.Equal(t, []string{"6443/tcp"}, cp.OpenPorts())
	assert.Equal(t, "1", cp.Machine.Sysctl("vm.overcommit_memory"))
	assert.Regexp(t, `^1\.\d+\.\d+$`, c.App.Version)
	assert.Contains(t, cp.Machine.Command("kubelet"), "--hostname-override="+cp.Hostname)
	assert.Contains(t, string(cp.ReadFile("/root/cdk/kubeproxy/config.yaml")), "hostnameOverride: "+cp.Hostname)

	assert.Empty(t, cluster.Changes(cp.UpdateStatus(), cp.Exec("config-changed"), cp.Exec("upgrade-charm")))
}

func TestEachOptionRestartsOnlyItsOwnService(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	for _, step := range []struct {
		option, value string
		want          map[string]int
	}{
		{"api-extra-args", "v=1", map[string]int{"kube-apiserver": 1}},
		{"audit-policy", "", map[string]int{"kube-apiserver": 1}},
		{"controller-manager-extra-args", "v=1", map[string]int{"kube-controller-manager": 1}},
		{"scheduler-extra-args", "v=1", map[string]int{"kube-scheduler": 1}},
		{"kubelet-extra-config", "maxPods: 50", map[string]int{"kubelet": 1}},
		{"proxy-extra-config", "mode: ipvs", map[string]int{"kube-proxy": 1}},
		{"extra_sans", "k8s.example.test", map[string]int{"kube-apiserver": 1, "kube-controller-manager": 1, "kubelet": 1}},
		{"authn-webhook-endpoint", "https://authn.example.test/review", map[string]int{}},
		{"sysctl", "vm.swappiness: 0", map[string]int{}},
	} {
		assert.Equal(t, step.want, restartedBy(c, c.CP(0), settingOption(c, step.option, step.value)), step.option)
	}
	assert.Equal(t, "https://authn.example.test/review", string(c.CP(0).ReadFile(host.ForwardFile)))
}

func TestNewTokensReachTheServicesWithoutARestartThoughAnOptionIsInvalid(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	cp := c.CP(0)
	held := func() (tokens []token.Value) {
		for _, name := range service.Daemons()[1:] {
			tokens = append(tokens, token.Value(cp.ReadFile(component.TokenFile(name))))
		}
		for _, path := range []string{host.AdminKubeconfig, "/home/ubuntu/.kube/config", "/home/ubuntu/config"} {
			config, err := kubeconfig.Parse(cp.ReadFile(path))
			require.NoError(t, err)
			tokens = append(tokens, config.Token)
		}
		return tokens
	}
	old := held()

	assert.Empty(t, restartedBy(c, cp, func() {
		c.App.SetConfig(map[string]string{"service-cidr": "10.0.0.0/33"})
		c.Settle()
		c.MustRun("revoke-tokens", juju.Params{"unit": cp.Name})
	}))
	assertUnitStatus(t, cp, hooktool.Blocked, "service-cidr")
	for i, tok := range held() {
		assert.True(t, c.Accepts(tok) && c.Refuses(old[i]), "token %d", i)
	}
}

func TestTheWebhookServesWhateverElseIsMissing(t *testing.T) {
	t.Parallel()
	c := cluster.Deploy(t, cluster.Options{Config: map[string]string{"service-cidr": "nonsense"}})
	c.Attach("kubernetes", []byte("nonsense"))
	c.Settle()
	cp := c.CP(0)
	assert.Equal(t, map[string]int{"muster-webhook.socket": 1, "muster-webhook.service": 1}, cp.Machine.AllStarts())
	assert.Equal(t, string(cp.ReadFile(host.WebhookCert)), c.Peers().UnitBag(cp.Unit)["muster-webhook-cert"])
}

func TestANewUnitStartsNoAPIServerBeforeItHasItsTokens(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	c.CP(0).Pause()
	fresh := c.AddControlPlane()
	c.Settle()
	assert.Zero(t, fresh.Machine.Starts("kube-apiserver"))
	assert.Equal(t, hooktool.Waiting, fresh.Status.State)

	c.CP(0).Resume()
	c.WaitActive()
	assert.True(t, fresh.Machine.Active("kube-apiserver"))
	const frontProxyCA = host.StateDir + "/front-proxy-ca.crt"
	assert.Equal(t, c.CP(0).ReadFile(frontProxyCA), fresh.ReadFile(frontProxyCA))
}

func TestACorruptResourceBlocksAndLeavesTheServerAlone(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	cp, next := c.CP(0), kubernetesTarball(t, "v1.35.7")
	assert.Empty(t, restartedBy(c, cp, func() { c.Attach("kubernetes", next[:len(next)/2]) }))
	assert.Empty(t, cluster.Changes(cp.UpdateStatus()))
	assertUnitStatus(t, cp, hooktool.Blocked, "cannot use the kubernetes resource: it is cut short or damaged")
	require.NoError(t, cp.Machine.Reboot())
	assert.True(t, cp.Machine.Active("kube-apiserver"), "its binary is still there")

	assert.Len(t, restartedBy(c, cp, func() { c.Attach("kubernetes", next) }), len(service.Daemons()))
	assert.Equal(t, hooktool.Active, cp.Status.State)
	assert.Equal(t, "1.35.7", c.App.Version)
	assert.Len(t, cp.Host.Glob("/opt/muster/bin/*/*"), len(service.Programs()), "the old binaries are gone")
}

func TestAFailedDownloadFailsNoHookAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	cp := c.CP(0)
	cp.BreakTool("resource-get", "connection is shut down")
	assert.Empty(t, restartedBy(c, cp, func() { c.Attach("kubernetes", kubernetesTarball(t, "v1.35.7")) }))
	assertUnitStatus(t, cp, hooktool.Waiting, "kubernetes resource")

	cp.MendTool("resource-get")
	c.UpdateStatus()
	assert.Equal(t, "1.35.7", c.App.Version)
}

func TestMissingCNIPluginsBlockWithTheCommandButHoldUpNothing(t *testing.T) {
	t.Parallel()
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full})
	c.Attach("cni-plugins", nil)
	c.Settle()
	assertUnitStatus(t, c.CP(0), hooktool.Blocked, "juju attach-resource cp cni-plugins=./dist/cni-plugins.tar.gz")
	assert.True(t, c.CP(0).Machine.Active("kube-apiserver"))

	c.AttachResources()
	c.WaitActive()
}

func TestAnotherMinorChannelWaitsForTheUpgradeAction(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Snaps: true, Config: map[string]string{"channel": "1.34/stable"}})
	cp := c.CP(0)
	assert.Empty(t, restartedBy(c, cp, settingOption(c, "channel", "1.35/stable")))
	assertUnitStatus(t, cp, hooktool.Blocked, "juju run cp/0 upgrade")
	assert.Equal(t, "1.34.0", c.App.Version)

	restarted := restartedBy(c, cp, func() { assert.Contains(t, cp.MustRun("upgrade", nil)["result"], "1.35/stable") })
	assert.Equal(t, 1, restarted["snap.kube-apiserver.daemon"])
	assert.Equal(t, hooktool.Active, cp.Status.State)
	assert.Equal(t, "1.35.0", c.App.Version)

	restartedBy(c, cp, settingOption(c, "channel", "1.35/edge"))
	assert.Contains(t, cp.Machine.Calls(), "snap refresh kube-apiserver --channel=1.35/edge")
	assert.Empty(t, cluster.Changes(cp.UpdateStatus()))
}

func TestAClusterMovesBetweenTheResourceAndTheSnaps(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Snaps: true, Config: map[string]string{"channel": "1.34/stable"}})
	cp := c.CP(0)
	running := func() [2]bool {
		return [2]bool{cp.Machine.Active("kubelet"), cp.Machine.Active("snap.kubelet.daemon")}
	}
	restartedBy(c, cp, func() { c.Attach("kubernetes", kubernetesTarball(t, "v1.35.7")) })
	assert.Equal(t, [2]bool{true, false}, running())
	assert.Contains(t, cp.Run("upgrade", nil).Failure, "1.35.7 runs from the kubernetes resource")

	assert.Empty(t, restartedBy(c, cp, func() { c.Attach("kubernetes", nil) }), "that would be a downgrade")
	assertUnitStatus(t, cp, hooktool.Blocked, "channel 1.34/stable is a downgrade from 1.35")

	restartedBy(c, cp, settingOption(c, "channel", "1.35/stable"))
	assert.Equal(t, [2]bool{false, true}, running())
	assert.Empty(t, cp.Host.Glob("/opt/muster/bin/*"))
}

func TestAResourceThatSkipsAMinorVersionWaitsForTheUpgradeAction(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Snaps: true, Config: map[string]string{"channel": "1.32/stable"}})
	cp := c.CP(0)
	attach := func(version string) map[string]int {
		return restartedBy(c, cp, func() { c.Attach("kubernetes", kubernetesTarball(t, version)) })
	}
	assert.Empty(t, attach("v1.34.3"))
	assertUnitStatus(t, cp, hooktool.Blocked, "skips a minor version from 1.32 to 1.34")
	assert.Contains(t, restartedBy(c, cp, settingOption(c, "api-extra-args", "v=2")), "snap.kube-apiserver.daemon", "options still apply")

	for _, version := range []string{"1.33.1", "1.34.3"} {
		attach("v" + version)
		assert.Equal(t, hooktool.Active, cp.Status.State)
		assert.Equal(t, version, c.App.Version)
	}

	assert.Empty(t, attach("v1.32.5"))
	assertUnitStatus(t, cp, hooktool.Blocked, "juju run cp/0 upgrade")
	restarted := restartedBy(c, cp, func() { assert.Contains(t, cp.MustRun("upgrade", force)["result"], "1.32.5") })
	assert.Equal(t, 1, restarted["kube-apiserver"])
	assert.Equal(t, hooktool.Active, cp.Status.State)
	assert.Equal(t, "1.32.5", c.App.Version)
}

func TestAnApprovalLapsesWhenItsUpgradeIsWithdrawn(t *testing.T) {
	t.Parallel()
	for name, offer := range map[string]func(c *cluster.Cluster, minor string){
		"channel":  func(c *cluster.Cluster, minor string) { settingOption(c, "channel", minor+"/stable")() },
		"resource": func(c *cluster.Cluster, minor string) { c.Attach("kubernetes", kubernetesTarball(t, "v"+minor+".3")) },
	} {
		c := startServices(t, cluster.Options{Units: 2, Snaps: name == "channel", Config: map[string]string{"channel": "1.34/stable"}})
		follower := c.CP(1)
		restartedBy(c, follower, func() { offer(c, "1.36") })
		c.Leader().Pause() // It grants no turn.
		follower.MustRun("upgrade", force)
		restartedBy(c, follower, func() { offer(c, "1.34") })
		restartedBy(c, follower, c.Leader().Resume)

		assert.Empty(t, restartedBy(c, follower, func() { offer(c, "1.36") }), name)
		assertUnitStatus(t, follower, hooktool.Blocked, "juju run cp/1 upgrade")
	}
}

func TestTheRestartActionRestartsTheControlPlane(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	want := map[string]string{"api-server.status": "restarted", "controller-manager.status": "restarted", "kube-scheduler.status": "restarted"}
	assert.Equal(t, map[string]int{"kube-apiserver": 1, "kube-controller-manager": 1, "kube-scheduler": 1},
		restartedBy(c, c.CP(0), func() { assert.Equal(t, want, c.MustRun("restart", nil)) }))

	c.CP(0).APIDown = true
	assert.Contains(t, c.CP(0).Run("restart", nil).Failure, "cannot bring up the API server")
	assert.Contains(t, cluster.Start(t, cluster.Options{}).CP(0).Run("restart", nil).Failure, "yet to start")
}

func TestRemovalStopsEverythingAndLeavesNoSecret(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Units: 2})
	leaving := c.CP(0)
	c.MustRun("user-create", juju.Params{"name": "ann"})
	c.Settle()
	assert.Empty(t, restartedBy(c, leaving, leaving.Remove))

	require.NoError(t, leaving.Machine.Reboot())
	for unit := range leaving.Machine.AllStarts() {
		assert.False(t, leaving.Machine.Active(unit), unit)
	}
	require.NoError(t, filepath.WalkDir(leaving.Host.Root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		assert.NotRegexp(t, `muster_\w+_|PRIVATE KEY`, string(content), path)
		return err
	}))
	assert.False(t, leaving.Host.Exists(host.StateDir))
}
