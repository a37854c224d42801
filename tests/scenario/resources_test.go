package scenario_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/lib/hooktool"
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
