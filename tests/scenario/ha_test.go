package scenario_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/cluster"
)

// nodeAttributes stands in for crm_attribute. tests/pacemaker runs the real one.
func nodeAttributes(cp *cluster.ControlPlane) map[string]string {
	attributes := map[string]string{}
	cp.Provide("crm_attribute", func(args ...string) ([]byte, error) {
		after := func(flag string) string { return args[slices.Index(args, flag)+1] }
		name := after("--name")
		if slices.Contains(args, "--update") {
			attributes[name] = after("--update")
		} else if attributes[name] == "" {
			return []byte(after("--default") + "\n"), nil
		}
		return []byte(attributes[name] + "\n"), nil
	})
	return attributes
}

func TestWorkersAreSentToAVirtualAddressOnlyWhileItIsHeld(t *testing.T) {
	t.Parallel()
	c := cluster.Deploy(t, cluster.Options{Config: map[string]string{"ha-cluster-vip": "fd00::100 192.0.2.1"}})
	worker := c.AddPool("metal", 1).Worker(0)
	c.Settle()
	assert.Contains(t, c.Leader().Status.Message, "juju integrate cp:ha hacluster:ha")

	hacluster := c.AddHACluster()
	hacluster.TooFew = true
	c.Settle()
	assert.Len(t, hacluster.Requests["cp/0"].Resources, 2)
	assert.Equal(t, apiURLs(c.Leader()), worker.Control.APIEndpoints)

	hacluster.TooFew = false
	c.UpdateStatus()
	virtual := []string{"https://[fd00::100]:6443"}
	assert.Equal(t, virtual, worker.Control.APIEndpoints)

	hacluster.TooFew = true
	newcomer := c.AddControlPlane()
	c.Settle()
	newcomer.Elect()
	c.Settle()
	assert.Equal(t, virtual, worker.Control.APIEndpoints, "a leader whose hacluster has yet to join moves no worker")

	c.App.Relations("ha")[0].Remove()
	c.Settle()
	assert.NotEqual(t, virtual, worker.Control.APIEndpoints)
}

func TestPacemakerIsToldWhetherTheAPIServerAnswers(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Config: map[string]string{"ha-cluster-vip": "192.0.2.1"}})
	cp, hacluster := c.Leader(), c.AddHACluster()
	attributes := nodeAttributes(cp)
	attributes["standby"] = "on"
	c.Settle()
	require.Equal(t, hooktool.Active, cp.Status.State, cp.Status.Message)
	assert.NotEqual(t, "down", attributes["muster-api"])
	assert.Equal(t, "on", attributes["standby"], "the operator's standby stays")
	c.UpdateStatus()
	idle := cluster.Changes(c.UpdateStatus()...)
	require.Len(t, idle, 1)
	assert.Contains(t, idle[0], "--query", "a settled unit only asks")

	cp.APIDown = true
	c.UpdateStatus()
	assert.Equal(t, "down", attributes["muster-api"])
	cp.APIDown = false
	c.UpdateStatus()
	assert.Equal(t, "up", attributes["muster-api"])

	worker := c.AddPool("metal", 1).Worker(0)
	c.App.SetConfig(map[string]string{"ha-cluster-dns": "k8s.maas"})
	c.Settle()
	assert.Contains(t, cp.Status.Message, "ha-cluster-vip is set too")
	assert.Len(t, hacluster.Requests[cp.Name].Resources, 1, "the last sound request stands")
	assert.Equal(t, []string{"https://192.0.2.1:6443"}, worker.Control.APIEndpoints)
	assert.True(t, c.Accepts(worker.Kubelet))

	c.App.SetConfig(map[string]string{"ha-cluster-dns": "", "ha-cluster-vip": "k8s.maas"})
	c.Settle()
	assert.Contains(t, cp.Status.Message, "ha-cluster-vip keeps its last valid value")
	assert.Equal(t, []string{"https://192.0.2.1:6443"}, worker.Control.APIEndpoints)
}

func TestAVirtualAddressIsUsedOnlyWhereItWorks(t *testing.T) {
	t.Parallel()
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Units: 2})
	c.AddHACluster()
	restarts := 0
	worker := c.AddPool("metal", 1).Worker(0)
	c.Settle()
	var told []map[string]string
	for _, cp := range c.ControlPlanes() {
		attributes := nodeAttributes(cp)
		told = append(told, attributes)
		onRestart(cp, func([]string) {
			restarts++
			assert.Equal(t, "down", attributes["muster-api"], "the address leaves before a restart")
		})
	}

	virtual := []string{"https://192.0.2.1:6443"}
	c.CP(1).Pause()
	c.App.SetConfig(map[string]string{"ha-cluster-vip": "192.0.2.1"})
	c.Settle()
	assert.NotEqual(t, virtual, worker.Control.APIEndpoints, "one unit's certificate lacks the address")
	c.CP(1).Resume()
	c.Settle()
	assert.Equal(t, virtual, worker.Control.APIEndpoints)

	c.MustRun("restart", nil)
	assert.Equal(t, 3, restarts)
	for _, attributes := range told {
		assert.Equal(t, "up", attributes["muster-api"])
	}
}
