package scenario_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
)

func TestAFailedDownloadNeverMovesAClusterToTheSnaps(t *testing.T) {
	t.Parallel()
	const failed = "could not download resource: HTTP request failed: "
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full})
	cp := c.CP(0)
	for _, cause := range []string{"404 page not found not found", `application "cp" not found`, `resource at path "buckets/1/kubernetes" not found`} {
		cp.BreakTool("resource-get", failed+cause)
		c.Settle()
		c.UpdateStatus()
		assertUnitStatus(t, cp, hooktool.Waiting, cause)
	}
	cp.MendTool("resource-get")
	c.WaitActive()

	// Juju's words for a resource that was never attached, and for one whose file it has lost.
	cp.BreakTool("resource-get", failed+`while getting resource from charmhub: resource "kubernetes" not found`)
	assert.Empty(t, restartedBy(c, cp, settingOption(c, "channel", "1.34/stable")))
	assertUnitStatus(t, cp, hooktool.Blocked, "juju attach-resource cp kubernetes=")
	assert.NotContains(t, cp.Machine.AllStarts(), "snap.kube-apiserver.daemon.service")
}

func TestADamagedProgramIsPutBack(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	cp := c.CP(0)
	damages := map[string]func(path string, whole []byte) error{
		"cut":            func(path string, whole []byte) error { return os.Truncate(path, int64(len(whole)/2)) },
		"zeroed":         func(path string, whole []byte) error { return os.WriteFile(path, make([]byte, len(whole)), 0o755) },
		"not executable": func(path string, _ []byte) error { return os.Chmod(path, 0o644) },
		"deleted":        func(path string, _ []byte) error { return os.Remove(path) },
	}
	for _, program := range []string{cp.Host.Glob("/opt/muster/bin/*/kubelet")[0], "/opt/cni/bin/portmap", host.Binary} {
		whole := cp.ReadFile(program)
		for name, damage := range damages {
			require.NoError(t, damage(cp.Host.Path(program), whole))
			cp.UpdateStatus()
			assert.True(t, cp.Host.Holds(program, whole, 0o755), "%s, %s", program, name)
		}
	}
	assert.Equal(t, hooktool.Active, cp.Status.State)
	assert.Empty(t, cluster.Changes(cp.UpdateStatus()))
}
