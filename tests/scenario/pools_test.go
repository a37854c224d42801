package scenario_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/nodes"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const (
	nodesPath    = "/api/v1/nodes/"
	bindingsPath = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"

	overlappingRules = `
- match: "v*"
  labels: {tier: bronze, site: north}
  taints: [shared=yes:NoSchedule]
  client-role: view
- match: vm
  labels: {tier: gold}
  taints: [shared=no:NoSchedule]
  client-role: muster:worker
`
)

// registerNode makes a Node that admission has not seen, as one from before Muster.
func registerNode(c *cluster.Cluster, name, metadata string) {
	c.MustAdmin(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata":{"name":%q%s}}`, name, metadata), nil)
}

func readNode(c *cluster.Cluster, name string) (node kube.Node) {
	c.MustAdmin(http.MethodGet, nodesPath+name, "", &node)
	return node
}

// taintsOf leaves out the taint that the API server gives each new Node.
func taintsOf(node kube.Node) (taints []string) {
	for _, taint := range node.Spec.Taints {
		if taint.Key != "node.kubernetes.io/not-ready" {
			taints = append(taints, taint.String())
		}
	}
	return taints
}

// clientRole returns the role that an application's clients are bound to, if any.
func clientRole(c *cluster.Cluster, application string) string {
	var list struct {
		Items []struct {
			RoleRef  struct{ Name string }
			Subjects []struct{ Name string }
		}
	}
	c.MustAdmin(http.MethodGet, bindingsPath, "", &list)
	for _, binding := range list.Items {
		if len(binding.Subjects) > 0 && binding.Subjects[0].Name == "muster:clients:"+application {
			return binding.RoleRef.Name
		}
	}
	return ""
}

func apiWrites(records []*juju.Record) (writes []string) {
	for _, record := range records {
		for _, request := range record.Requests {
			if !strings.HasPrefix(request, "GET ") {
				writes = append(writes, request)
			}
		}
	}
	return writes
}

func setPools(c *cluster.Cluster, rules string) {
	c.App.SetConfig(map[string]string{"pools": rules})
	c.Settle()
}

// startPool starts a cluster with one worker, vm/0, whose Node exists.
func startPool(t *testing.T, units int, rules string) (*cluster.Cluster, *charms.Worker) {
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full, Units: units, Config: map[string]string{"pools": rules}})
	worker := c.AddPool("vm", 1).Worker(0)
	c.Settle()
	registerNode(c, worker.Hostname, `,"labels":{"rack":"7"}`)
	c.UpdateStatus()
	c.Settle()
	return c, worker
}

func TestLaterRuleWinsOnEveryLeaderAndNothingIsWrittenTwice(t *testing.T) {
	t.Parallel()
	c, worker := startPool(t, 2, overlappingRules)
	node := readNode(c, worker.Hostname)
	assert.Equal(t, map[string]string{"rack": "7", "tier": "gold", "site": "north", pools.ApplicationLabel: "vm"}, node.Labels)
	assert.Equal(t, []string{"shared=no:NoSchedule"}, taintsOf(node))
	assert.Equal(t, "vm/0", node.Annotations[nodes.UnitAnnotation])
	assert.Equal(t, "muster:worker", clientRole(c, "vm"))

	earlier := slices.Clone(c.History)
	for _, record := range earlier {
		if record.Unit.Application == c.App {
			record.Unit.Replay(record)
		}
	}
	c.Settle()
	c.CP(1).Elect()
	c.Settle()
	c.App.Refresh(c.Muster())
	c.Settle()
	c.UpdateStatus()

	require.Equal(t, hooktool.Active, c.CP(1).Status.State, c.CP(1).Status.Message)
	assert.Empty(t, apiWrites(c.History[len(earlier):]))
	assert.Equal(t, node, readNode(c, worker.Hostname))
}

func TestChangedRulesReachNodesAtOnceAndSpareOthersLabels(t *testing.T) {
	t.Parallel()
	c, worker := startPool(t, 1, overlappingRules)
	c.MustAdmin(http.MethodPatch, nodesPath+worker.Hostname,
		`{"metadata":{"labels":{"tier":"tin","site":null}},"spec":{"taints":[{"key":"repair","effect":"NoSchedule"}]}}`, nil)
	c.UpdateStatus()
	node := readNode(c, worker.Hostname)
	assert.Equal(t, map[string]string{"rack": "7", "tier": "gold", "site": "north", pools.ApplicationLabel: "vm"}, node.Labels)
	assert.Equal(t, []string{"repair:NoSchedule", "shared=no:NoSchedule"}, taintsOf(node))

	setPools(c, `[{match: vm, labels: {site: south}}]`)
	node = readNode(c, worker.Hostname)
	assert.Equal(t, map[string]string{"rack": "7", "site": "south", pools.ApplicationLabel: "vm"}, node.Labels)
	assert.Equal(t, []string{"repair:NoSchedule"}, taintsOf(node))
	assert.Equal(t, "muster:node:vm", clientRole(c, "vm"))
	assert.Empty(t, cluster.Changes(c.UpdateStatus()...))
}

func TestRulesChangedDuringAnOutageApplyAfterIt(t *testing.T) {
	t.Parallel()
	c, worker := startPool(t, 1, overlappingRules)
	c.Leader().APIDown = true
	setPools(c, "")
	assert.Equal(t, hooktool.Waiting, c.Leader().Status.State)
	assert.Contains(t, c.Leader().Status.Message, "API server: connect: connection refused")

	c.Leader().APIDown = false
	c.UpdateStatus()
	assert.Equal(t, hooktool.Active, c.Leader().Status.State)
	assert.Empty(t, taintsOf(readNode(c, worker.Hostname)))
}

func TestBadRulesBlockAndTheLastGoodOnesSurviveAnElection(t *testing.T) {
	t.Parallel()
	c, worker := startPool(t, 2, overlappingRules)
	setPools(c, "- match: vm\n- match: vm\n  taints: [gpu]\n")
	c.CP(1).Elect()
	c.AddControlPlane()
	c.Settle()
	c.MustAdmin(http.MethodPatch, nodesPath+worker.Hostname, `{"metadata":{"labels":{"tier":null}}}`, nil)
	c.UpdateStatus()

	for _, cp := range c.ControlPlanes() {
		assert.Equal(t, hooktool.Blocked, cp.Status.State)
		assert.Contains(t, cp.Status.Message, `rule 2: taints: taint "gpu" has no effect`)
		assert.Equal(t, overlappingRules, string(cp.ReadFile(host.PoolsFile)))
	}
	assert.Equal(t, "gold", readNode(c, worker.Hostname).Labels["tier"])
	assert.Equal(t, "muster:worker", clientRole(c, "vm"))
}

func TestPoolHasItsRightsBeforeItsTokensEvenWithABadOption(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full})
	c.App.SetConfig(map[string]string{"service-cidr": "nonsense"})
	vm := c.AddPool("vm", 1)
	for c.Step() != nil {
		if strings.Contains(vm.Relation.UnitBag(c.Leader().Unit)["creds"], "vm/0") {
			require.Equal(t, "muster:node:vm", clientRole(c, "vm"))
		}
	}
	require.NotEmpty(t, vm.Worker(0).Client)

	vm.Remove()
	c.Settle()
	assert.Empty(t, clientRole(c, "vm"))
}

func TestMissingRoleBlocksAndAnIdleRuleWarns(t *testing.T) {
	t.Parallel()
	c, _ := startPool(t, 1, `[{match: vm, client-role: labeller}, {match: "gpu-*"}]`)
	assert.Equal(t, hooktool.Blocked, c.Leader().Status.State)
	assert.Contains(t, c.Leader().Status.Message, "client-role labeller of vm does not exist")

	c.MustAdmin(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/clusterroles", `{"metadata":{"name":"labeller"}}`, nil)
	c.UpdateStatus()
	assert.Equal(t, hooktool.Active, c.Leader().Status.State)
	assert.Contains(t, c.Leader().Status.Message, "no application matches pools rule 2 (gpu-*)")
}

func TestControlPlaneNodesFollowOptionLabels(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full})
	name := c.Leader().Hostname
	registerNode(c, name, "")
	c.AddPool("vm", 1)
	c.Settle()
	want := map[string]string{"node-role.kubernetes.io/control-plane": "", pools.ApplicationLabel: "cp", "juju-application": "cp", "juju-charm": "kubernetes-control-plane"}
	assert.Equal(t, want, readNode(c, name).Labels)

	c.App.SetConfig(map[string]string{"labels": "not a label"})
	c.Settle()
	c.UpdateStatus()
	assert.Equal(t, want, readNode(c, name).Labels)

	c.App.SetConfig(map[string]string{"labels": ""})
	c.Settle()
	delete(want, "node-role.kubernetes.io/control-plane")
	assert.Equal(t, want, readNode(c, name).Labels)
}

func TestStrayNodesAreReportedAndOnlyDeadOrphansPruned(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full, Units: 2})
	vm := c.AddPool("vm", 4)
	for i, name := range []string{"dead", "alive", "staying", "short.example.com"} {
		vm.Worker(i).Hostname = name
	}
	c.Settle()
	for _, name := range []string{"dead", "alive", "staying", "short", "virtual"} {
		registerNode(c, name, "")
	}
	c.MustAdmin(http.MethodPatch, nodesPath+"alive/status", `{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`, nil)
	c.UpdateStatus()
	vm.Worker(0).Remove()
	vm.Worker(1).Remove()
	c.Settle()
	c.UpdateStatus()

	vm.Add()
	for _, record := range c.Settle() {
		assert.NotContains(t, record.Requests, "GET /api/v1/nodes", "a join lists no Nodes")
	}
	status := c.Leader().Status
	assert.Equal(t, hooktool.Active, status.State)
	assert.Contains(t, status.Message, "orphaned Nodes alive, dead: juju run cp/leader prune-nodes")
	assert.Contains(t, status.Message, "Node short is not short.example.com, the name in the token of vm/3")
	assert.Contains(t, status.Message, "no unit has a token for Nodes virtual")

	assert.Contains(t, c.CP(1).Run("prune-nodes", nil).Failure, "juju run cp/leader prune-nodes")
	want := map[string]string{"count": "1", "nodes": "dead", "kept": "alive"}
	dryRun := c.Leader().Run("prune-nodes", juju.Params{"dry-run": true})
	assert.Equal(t, want, dryRun.Results)
	assert.Empty(t, cluster.Changes(dryRun))
	pruning := c.Leader().Run("prune-nodes", nil)
	assert.Equal(t, want, pruning.Results)
	assert.Equal(t, []string{"DELETE /api/v1/nodes/dead"}, apiWrites([]*juju.Record{pruning}))

	c.Leader().Exec("config-changed")
	assert.Contains(t, c.Leader().Status.Message, "orphaned Nodes alive: ")
}

func TestListPoolsShowsEachApplicationWithoutAnAPIServer(t *testing.T) {
	t.Parallel()
	rules := overlappingRules + "  token-ttl: 7d\n  token-expiry: hard\n- match: gpu\n"
	c := cluster.Start(t, cluster.Options{Units: 2, Config: map[string]string{"pools": rules}})
	c.AddPool("vm", 3).AddNumbered(10)
	c.Settle()

	results := c.CP(1).MustRun("list-pools", nil)
	assert.Equal(t, "2", results["count"])
	assert.Equal(t, "rule 3 (gpu)", results["unmatched"])
	assert.YAMLEq(t, `
cp:
  units: cp/0-1
  rules: []
  labels:
    juju-application: cp
    juju-charm: kubernetes-control-plane
    node-restriction.kubernetes.io/juju-application: cp
    node-role.kubernetes.io/control-plane: ""
  taints: []
  token-ttl: 30d
  token-expiry: soft
vm:
  units: vm/0-2,10
  rules: [1, 2]
  labels: {node-restriction.kubernetes.io/juju-application: vm, site: north, tier: gold}
  taints: ["shared=no:NoSchedule"]
  client-role: muster:worker
  rights: that role's, as a rule says
  token-ttl: 7d
  token-expiry: hard
`, results["pools"])
}
