package component_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/tests/kubebin"
	"github.com/muster-charm/muster/tests/proc"
)

const nobody = 65534

// newNode returns a cluster in a root that the user nobody can reach, on ports
// that nothing listens on, and a node whose container runtime is missing.
func newNode(t *testing.T) (component.Cluster, component.Node) {
	t.Helper()
	root := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(root), 0o755))
	c, _ := newCluster(t, root)
	ports := &c.Host.Ports
	require.NoError(t, proc.ReservePorts(&ports.APIServer, &ports.Kubelet, &ports.KubeletHealth, &ports.ProxyHealth, &ports.ProxyMetrics))
	return c, component.Node{
		Name: "cp-0", IPs: []string{"192.0.2.1", "2001:db8::1"},
		RuntimeSocket: "unix://" + c.Host.Path("/cri.sock"), DNSAddress: "10.152.183.10", DNSDomain: "cluster.local",
	}
}

// runUnprivileged runs the real binary of a spec to its end. It is never root,
// so it cannot change the kernel's settings, the firewall or the cgroups.
func runUnprivileged(t *testing.T, h *host.Host, spec service.Spec, more ...string) (string, error) {
	t.Helper()
	token := service.Private(component.TokenFile(spec.Name), []byte("token"))
	require.NoError(t, service.WriteFiles(h, append(spec.Files, token)...))
	bins, err := kubebin.Find()
	require.NoError(t, err)
	// Through its descriptor, the binary runs from a directory closed to nobody.
	binary, err := os.Open(bins[string(spec.Name)])
	require.NoError(t, err)
	defer binary.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/proc/self/fd/3", append(spec.Args(), more...)...)
	cmd.ExtraFiles, cmd.Dir, cmd.Env = []*os.File{binary}, h.Root, []string{}
	if os.Getuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		require.NoError(t, filepath.WalkDir(h.Root, func(path string, _ fs.DirEntry, _ error) error {
			return os.Lchown(path, nobody, nobody)
		}))
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestRealKubeletGetsAsFarAsItsContainerRuntime(t *testing.T) {
	c, node := newNode(t)
	c.ExternalCloud = true
	run := func() string {
		spec, err := c.Kubelet(node)
		require.NoError(t, err)
		out, _ := runUnprivileged(t, c.Host, spec)
		return out
	}
	out := run()
	assert.Contains(t, out, "validate service connection")
	assert.Contains(t, out, c.Host.Path("/cri.sock"))
	assert.NotContains(t, out, "lenient", "the kubelet found a field that it does not know")
	assert.NotContains(t, out, "deprecated")

	c.Options.KubeletConfig = options.ExtraConfig{"noSuchField": 1}
	assert.Contains(t, run(), "lenient")
	c.Options.KubeletConfig = options.ExtraConfig{"port": -1}
	assert.NotContains(t, run(), "validate service connection")
}

func TestRealProxyAcceptsItsConfiguration(t *testing.T) {
	c, node := newNode(t)
	require.NoError(t, service.WriteFiles(c.Host, service.Public("/run/systemd/container", []byte("lxc"))))
	run := func() (string, error) {
		spec, err := c.Proxy(node)
		require.NoError(t, err)
		return runUnprivileged(t, c.Host, spec, "--write-config-to="+c.Host.Path("/effective.yaml"))
	}
	out, err := run()
	require.NoError(t, err, out)
	assert.NotContains(t, out, "lenient", "kube-proxy found a field that it does not know")
	effective, err := c.Host.ReadFile("/effective.yaml")
	require.NoError(t, err)
	for _, line := range []string{"hostnameOverride: cp-0", "clusterCIDR: 192.168.0.0/16", "maxPerCore: 0"} {
		assert.Contains(t, string(effective), line)
	}

	c.PodCIDR = "not a range"
	_, err = run()
	assert.Error(t, err)
}

func TestRealKubeletTakesAJoinedNodesConfiguration(t *testing.T) {
	c, node := newNode(t)
	ca, err := c.Host.ReadFile(host.CACert)
	require.NoError(t, err)
	joined := component.Joined{Node: node, Dir: "/var/lib/muster", Server: c.Host.LocalAPIServer(), CA: ca}
	require.NoError(t, service.WriteFiles(c.Host,
		service.Private(joined.TokenFile(service.Kubelet), []byte("token")),
		service.Public("/etc/containerd/config.toml", []byte("[runc.options]\n  SystemdCgroup = true\n"))))
	specs, err := c.JoinedNode(joined)
	require.NoError(t, err)

	out, _ := runUnprivileged(t, c.Host, specs[0])
	assert.Contains(t, out, c.Host.Path(component.ContainerdSocket))
	assert.NotContains(t, out, "lenient", "the kubelet found a field that it does not know")
	config, err := c.Host.ReadFile("/var/lib/muster/kubelet.yaml")
	require.NoError(t, err)
	assert.Contains(t, string(config), "serverTLSBootstrap: true")
	assert.Contains(t, string(config), "cgroupDriver: systemd")
	assert.NotContains(t, string(config), "tlsCertFile")
}
