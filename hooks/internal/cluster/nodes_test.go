package cluster

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/nodes"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/apiserver"
)

func TestSweepResumesAfterItsBudgetAndGetsPastARefusedNode(t *testing.T) {
	server, err := apiserver.Start(t.Context(), apiserver.Config{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	client, err := kube.New(server.URL, server.CA.Cert, token.Value(server.AdminToken), nil)
	require.NoError(t, err)
	plan := nodes.Plan{ControlPlane: "cp", ControlPlaneLabels: label.Set{"role": "the server refuses this"}}
	for i, application := range []string{"vm", "cp", "vm", "vm"} {
		name := fmt.Sprint("n", i)
		status, _, err := server.Do(t.Context(), server.AdminToken, http.MethodPost, "/api/v1/nodes", `{"metadata":{"name":"`+name+`"}}`)
		require.NoError(t, err)
		require.Equal(t, http.StatusCreated, status)
		plan.Holders = append(plan.Holders, nodes.Holder{Unit: fmt.Sprint(application, "/", i), Application: application, Name: name})
	}
	var now time.Time
	u := &reactive.Unit{Host: &host.Host{Root: t.TempDir()}, Work: t.Context()}
	sweepAt := func(step time.Duration) (units []string) {
		u.Now = func() time.Time { now = now.Add(step); return now }
		_, err := sweepNodes(u, client, plan, func(*reactive.Unit) ([]nodes.Holder, error) { return nil, nil })
		require.NoError(t, err)
		all, err := client.Nodes(t.Context())
		require.NoError(t, err)
		for _, node := range all {
			units = append(units, node.Annotations[nodes.UnitAnnotation])
		}
		return units
	}

	assert.Equal(t, []string{"vm/0", "", "", ""}, sweepAt(sweepBudget))
	assert.Contains(t, lastSweep.Get(u.Host).Trouble, "yet to reach some Nodes")
	assert.True(t, sweepIsDue(u, lastSweep.Get(u.Host), plan))

	assert.Equal(t, []string{"vm/0", "", "vm/2", "vm/3"}, sweepAt(0))
	assert.Contains(t, lastSweep.Get(u.Host).Trouble, "cannot update Node n1")
	assert.False(t, sweepIsDue(u, lastSweep.Get(u.Host), plan), "only update-status tries it again")

	// A sweep that lists only metadata must neither lose others' taints nor leave Muster's.
	theirs, ours := kube.Taint{Taint: label.Taint{Key: "theirs", Effect: label.NoSchedule}}, kube.Taint{Taint: label.Taint{Key: "ours", Effect: label.NoSchedule}}
	node, err := client.Node(t.Context(), "n0")
	require.NoError(t, err)
	require.NoError(t, client.EditNode(t.Context(), node, func(n kube.Node) kube.Node { n.Spec.Taints = []kube.Taint{theirs}; return n }))
	for _, step := range []struct {
		rule pools.Settings
		want []kube.Taint
	}{
		{pools.Settings{Labels: label.Set{"tier": "gold"}}, []kube.Taint{theirs}},
		{pools.Settings{Taints: label.Taints{ours.Taint}}, []kube.Taint{theirs, ours}},
		{pools.Settings{}, []kube.Taint{theirs}},
	} {
		plan.Rules = pools.Rules{{Match: "vm", Settings: step.rule}}
		sweepAt(0)
		node, err := client.Node(t.Context(), "n0")
		require.NoError(t, err)
		assert.Equal(t, step.want, node.Spec.Taints)
		assert.Equal(t, step.rule.Labels["tier"], node.Labels["tier"])
	}
}
