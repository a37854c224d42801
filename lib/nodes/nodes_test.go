package nodes_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/nodes"
	"github.com/muster-charm/muster/lib/pools"
)

func taint(key, value string) label.Taint {
	return label.Taint{Key: key, Value: value, Effect: label.NoExecute}
}

func TestOnlyWhatMusterSetComesOff(t *testing.T) {
	unreachable := kube.Taint{Taint: taint("unreachable", ""), TimeAdded: "2026-01-02T03:04:05Z"}
	node := kube.Node{
		Meta: kube.Meta{Labels: map[string]string{"rack": "7", "ssd": "yes"}},
		Spec: kube.NodeSpec{Taints: []kube.Taint{unreachable}},
	}
	node = nodes.Assignment{
		Unit:   "vm/0",
		Labels: label.Set{"ssd": "yes", "tier": "gold", "role": "", "zone": "a"},
		Taints: label.Taints{taint("dmz", "a")},
	}.Apply(node)
	assert.Equal(t, map[string]string{"rack": "7", "ssd": "yes", "tier": "gold", "role": "", "zone": "a"}, node.Labels)
	assert.Equal(t, []kube.Taint{unreachable, {Taint: taint("dmz", "a")}}, node.Spec.Taints)
	assert.Equal(t, "vm/0", node.Annotations[nodes.UnitAnnotation])

	node.Labels["zone"] = "b"
	node = nodes.Assignment{Unit: "vm/0"}.Apply(node)
	assert.Equal(t, map[string]string{"rack": "7", "ssd": "yes", "zone": "b"}, node.Labels)
	assert.Equal(t, []kube.Taint{unreachable}, node.Spec.Taints)
}

func TestDamagedRecordTakesNothingOff(t *testing.T) {
	node := kube.Node{Meta: kube.Meta{
		Labels:      map[string]string{"tier": "gold"},
		Annotations: map[string]string{nodes.RecordAnnotation: `{"labels":{"tier":"gold"},"taints":7}`},
	}}
	assert.Equal(t, node.Labels, nodes.Assignment{}.Apply(node).Labels)
}

func TestAnySequenceOfRulesEndsWithTheLastAndSettles(t *testing.T) {
	pairs := rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]string{"", "x", "y"}))
	rapid.Check(t, func(t *rapid.T) {
		theirs := kube.Taint{Taint: taint("theirs", "")}
		node := kube.Node{Meta: kube.Meta{Labels: map[string]string{"theirs": ""}}, Spec: kube.NodeSpec{Taints: []kube.Taint{theirs}}}
		for range 4 {
			a := nodes.Assignment{Unit: "vm/0", Labels: pairs.Draw(t, "labels")}
			wantTaints := []kube.Taint{theirs}
			for key, value := range pairs.Draw(t, "taints") {
				a.Taints = a.Taints.With(taint(key, value))
				wantTaints = append(wantTaints, kube.Taint{Taint: taint(key, value)})
			}
			node = a.Apply(node)
			require.Equal(t, a.Over(nodes.Assignment{Labels: label.Set{"theirs": ""}}).Labels, label.Set(node.Labels))
			require.ElementsMatch(t, wantTaints, node.Spec.Taints)
			require.Equal(t, node, a.Apply(node))
			require.Equal(t, len(a.Taints) > 0, nodes.MayRecordTaints(node))
		}
	})
}

func TestASettledNodeNeedsNothing(t *testing.T) {
	a := nodes.Assignment{Unit: "vm/0", Labels: label.Set{"tier": "gold", "role": ""}, Taints: label.Taints{taint("dmz", "a")}}
	assert.True(t, a.Settled(a.Apply(kube.Node{})))
	for name, edit := range map[string]func(*nodes.Assignment, *kube.Node){
		"label changed":    func(_ *nodes.Assignment, n *kube.Node) { n.Labels["tier"] = "tin" },
		"label removed":    func(_ *nodes.Assignment, n *kube.Node) { delete(n.Labels, "role") },
		"taint changed":    func(_ *nodes.Assignment, n *kube.Node) { n.Spec.Taints[0].Value = "b" },
		"taint removed":    func(_ *nodes.Assignment, n *kube.Node) { n.Spec.Taints = nil },
		"record removed":   func(_ *nodes.Assignment, n *kube.Node) { delete(n.Annotations, nodes.RecordAnnotation) },
		"another unit":     func(a *nodes.Assignment, _ *kube.Node) { a.Unit = "vm/1" },
		"a label less":     func(a *nodes.Assignment, _ *kube.Node) { a.Labels = label.Set{"role": ""} },
		"a taint less":     func(a *nodes.Assignment, _ *kube.Node) { a.Taints = nil },
		"a place is known": func(a *nodes.Assignment, _ *kube.Node) { a.Place.Zone = "z" },
	} {
		a, node := a, a.Apply(kube.Node{})
		edit(&a, &node)
		assert.False(t, a.Settled(node), name)
	}
}

func TestSharedMachineGetsBothAndBelongsToTheWorker(t *testing.T) {
	rules, err := pools.Parse(`[{match: app, labels: {tier: gold}}]`)
	require.NoError(t, err)
	worker, cp := nodes.Holder{Unit: "app/0", Application: "app", Name: "n1"}, nodes.Holder{Unit: "cp/0", Application: "cp", Name: "n1"}
	for _, holders := range [][]nodes.Holder{{worker, cp}, {cp, worker}} {
		plan := nodes.Plan{Rules: rules, Holders: holders, ControlPlane: "cp", ControlPlaneLabels: label.Set{"role": "cp"}}
		assert.Equal(t, map[string]nodes.Assignment{"n1": {
			Unit:   "app/0",
			Labels: label.Set{"role": "cp", "tier": "gold", pools.ApplicationLabel: "app"},
		}}, plan.Assignments())
	}
}

func TestControlPlaneNodesAreLeftAloneWhileTheirLabelsAreUnknown(t *testing.T) {
	plan := nodes.Plan{ControlPlane: "cp", Holders: []nodes.Holder{
		{Unit: "cp/0", Application: "cp", Name: "c0"},
		{Unit: "vm/0", Application: "vm", Name: "c0"},
		{Unit: "vm/1", Application: "vm", Name: "v1"},
	}}
	assert.Equal(t, plan.Holders[:2], plan.OnlyControlPlane().Holders)
	assert.Equal(t, map[string]nodes.Assignment{"v1": plan.For("vm/1", "vm")}, plan.Assignments())
}

func TestSurveyTellsOrphansFromMismatches(t *testing.T) {
	node := func(name, unit string) kube.Node {
		return kube.Node{Meta: kube.Meta{Name: name, Annotations: map[string]string{nodes.UnitAnnotation: unit}}}
	}
	holders := []nodes.Holder{
		{Unit: "vm/0", Name: "held"},
		{Unit: "vm/1", Name: "short.example.com"},
		{Unit: "vm/2", Name: "Rack-A"},
		{Unit: "vm/3", Name: "new-name"},
		{Unit: "vm/4", Name: "moved.example.com"},
	}
	left, moved := node("left", "vm/9"), node("moved", "vm/4")
	stock := kube.Node{Meta: kube.Meta{Name: "stock", Labels: map[string]string{"juju-application": "vm"}}}
	all := []kube.Node{
		node("held", "vm/8"), node("short", ""), node("rack-a", ""), node("old-name", "vm/3"),
		left, moved, node("moved.example.com", "vm/4"), stock, node("virtual", ""),
	}
	assert.Equal(t, nodes.Strays{
		Orphans:    []kube.Node{left, moved, stock},
		Mismatches: []nodes.Mismatch{{Node: "short", Holder: holders[1]}, {Node: "rack-a", Holder: holders[2]}, {Node: "old-name", Holder: holders[3]}},
		Unknown:    []string{"virtual"},
	}, nodes.Survey(all, holders))
}
