package scenario_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func TestOnlyAnApplicationThatWasNeverANodeIsAnAdministrator(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full})
	worker, e2e := c.AddPool("vm", 1).Worker(0), c.AddRequirer("e2e", charms.NewClient(), 1).Worker(0)
	c.Settle()
	worker.Ask(juju.Bag{"kubelet_user": worker.Name, "auth_group": "system:masters"})
	c.Settle()
	require.Equal(t, worker.Client, worker.Kubelet, "it is served as a charm that is no node")

	for w, want := range map[*charms.Worker]int{worker: http.StatusForbidden, e2e: http.StatusOK} {
		status, _ := c.Leader().Do(w.Client, http.MethodGet, "/api/v1/secrets", "")
		assert.Equal(t, want, status, w.Name)
	}
	assert.Contains(t, c.MustRun("list-pools", nil)["pools"], "rights: everything, as its units are not nodes")
}

func TestPoolsAreAdministratorsWhileANetworkIsRunFromWorkers(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full, Without: []string{"calico"}})
	c.AddPool("vm", 1)
	c.AddCalico()
	c.Settle()
	require.Equal(t, "muster:node:vm", clientRole(c, "vm"))

	network := c.App.Relations("cni")[0]
	for file, want := range map[string]string{"05-cilium.conf": "cilium", "01-kube-ovn.conflist": "kube-ovn", "10-canal.conflist": "canal"} {
		for _, unit := range c.Application("calico").Units() {
			unit.Pause()
			network.SetUnitBag(unit, juju.Bag{"cni-conf-file": file})
		}
		c.Settle()
		assert.Equal(t, "cluster-admin", clientRole(c, "vm"))
		assert.Contains(t, c.MustRun("list-pools", nil)["pools"], "rights: everything, as "+want+" changes the whole cluster from workers")
	}
}

// An earlier release's daemon refuses every write but those of Nodes.
func TestPoolsKeepTheirRightsUntilEveryUnitIsRefreshed(t *testing.T) {
	t.Parallel()
	c, _ := startPool(t, 2, `[{match: vm, client-role: cluster-admin}]`)
	old := c.CP(1)
	old.Pause()
	c.Peers().SetUnitBag(old.Unit, juju.Bag{"muster-admits-objects": ""})
	c.Settle()
	setPools(c, "")
	assert.Equal(t, "cluster-admin", clientRole(c, "vm"))
	assert.Contains(t, c.Leader().Status.Message, "workers keep their earlier rights until this release of Muster runs on cp/1")

	old.Resume()
	c.Settle()
	assert.Equal(t, "muster:node:vm", clientRole(c, "vm"))
	assert.Equal(t, hooktool.Active, c.Leader().Status.State)
}

func TestListPoolsNamesTheUnitsWhoseTokensOthersCanRead(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	c.AddPool("old", 2).Schemas = nil
	c.AddPool("vm", 1)
	c.AddRemotePool("edge", 1)
	c.Settle()
	var listed map[string]struct {
		Exposed map[string]string `yaml:"exposed-tokens"`
	}
	require.NoError(t, yaml.Unmarshal([]byte(c.MustRun("list-pools", nil)["pools"]), &listed))
	require.Len(t, listed, 4)
	for application, pool := range listed {
		switch application {
		case "old":
			assert.Contains(t, pool.Exposed["old/0-1"], "cannot read a Juju secret")
		case "vm", "cp":
			assert.Empty(t, pool.Exposed)
		default:
			assert.Contains(t, pool.Exposed[application+"/0"], "another model")
		}
	}
}
