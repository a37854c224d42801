// Package nodes decides what Muster puts on a Node, and which Nodes belong to
// no unit. It touches nothing: admission and the hooks act on its answers.
package nodes

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/label"
)

const (
	// UnitAnnotation names the unit that a Node belongs to.
	UnitAnnotation = "muster.juju.is/unit"
	// RecordAnnotation lists the labels and taints that Muster put on a Node.
	RecordAnnotation = "muster.juju.is/assigned"
)

// Assignment is what a Node is to carry.
type Assignment struct {
	Unit   string       `json:"-"`
	Labels label.Set    `json:"labels,omitempty"`
	Taints label.Taints `json:"taints,omitempty"`
	// Place gives its labels to a Node that has none with their keys. They then
	// stay, and a cloud provider may overwrite them.
	Place Place `json:"-"`
}

// Over returns a laid over base: it has the labels and taints of both, and a
// wins where they disagree.
func (a Assignment) Over(base Assignment) Assignment {
	labels := clone(base.Labels)
	maps.Copy(labels, a.Labels)
	return Assignment{Unit: a.Unit, Labels: labels, Taints: base.Taints.With(a.Taints...), Place: cmp.Or(a.Place, base.Place)}
}

// Recorded returns what Muster put on node. A damaged record counts as empty,
// so that nothing comes off by mistake.
func Recorded(node kube.Node) Assignment {
	var record Assignment
	if json.Unmarshal([]byte(node.Annotations[RecordAnnotation]), &record) != nil {
		return Assignment{}
	}
	return record
}

// MayRecordTaints is false only for a Node on which Muster has put no taint.
func MayRecordTaints(node kube.Node) bool {
	return strings.Contains(node.Annotations[RecordAnnotation], `"taints"`)
}

// Apply returns a copy of node that carries the assignment, without what Muster
// put there earlier and no longer assigns. A label or taint that someone else
// had already set to the assigned value stays theirs, and outlives the rule.
func (a Assignment) Apply(node kube.Node) kube.Node {
	before := Recorded(node)
	var record Assignment
	node.Labels, record.Labels = applyLabels(node.Labels, before.Labels, a.Labels)
	for key, value := range a.Place.labels() {
		_, has := node.Labels[key]
		if _, decided := a.Labels[key]; !has && !decided {
			node.Labels[key] = value
		}
	}
	node.Spec.Taints, record.Taints = applyTaints(node.Spec.Taints, before.Taints, a.Taints)
	node.Annotations = clone(node.Annotations)
	node.Annotations[UnitAnnotation] = a.Unit
	node.Annotations[RecordAnnotation] = record.text()
	return node
}

func (a Assignment) text() string {
	text, _ := json.Marshal(a) // Maps and structs of strings always marshal.
	return string(text)
}

// Settled reports whether node carries all of the assignment, on record, as most
// Nodes do. Apply, which costs far more, would then change nothing.
func (a Assignment) Settled(node kube.Node) bool {
	return a.Place == Place{} && node.Annotations[UnitAnnotation] == a.Unit &&
		node.Annotations[RecordAnnotation] == a.text() && !a.undoes(a, node)
}

// Undoes reports whether Apply would put back a label or taint of Muster's that
// someone has changed or removed.
func (a Assignment) Undoes(node kube.Node) bool { return a.undoes(Recorded(node), node) }

func (a Assignment) undoes(before Assignment, node kube.Node) bool {
	for key, value := range before.Labels {
		want, wanted := a.Labels[key]
		if live, has := node.Labels[key]; wanted && want == value && (!has || live != value) {
			return true
		}
	}
	return slices.ContainsFunc(before.Taints, func(taint label.Taint) bool {
		return slices.Contains(a.Taints, taint) && !slices.ContainsFunc(node.Spec.Taints, func(t kube.Taint) bool { return t.Taint == taint })
	})
}

func applyLabels(live, before, want label.Set) (labels, ours label.Set) {
	labels, ours = clone(live), label.Set{}
	for key, value := range before {
		if labels[key] == value {
			delete(labels, key)
		}
	}
	for key, value := range want {
		if theirs, set := labels[key]; value == label.Removed {
			delete(labels, key)
		} else if !set || theirs != value {
			labels[key], ours[key] = value, value
		}
	}
	return labels, ours
}

// applyTaints keeps the order of the taints that stay, so that a Node which
// needs nothing compares equal.
func applyTaints(live []kube.Taint, before, want label.Taints) (taints []kube.Taint, ours label.Taints) {
	taints = slices.DeleteFunc(slices.Clone(live), func(t kube.Taint) bool {
		return slices.Contains(before, t.Taint) && !slices.Contains(want, t.Taint)
	})
	for _, taint := range want {
		i := slices.IndexFunc(taints, func(t kube.Taint) bool { return t.Slot() == taint.Slot() })
		switch {
		case i < 0:
			taints = append(taints, kube.Taint{Taint: taint})
		case taints[i].Taint != taint:
			taints[i] = kube.Taint{Taint: taint}
		case !slices.Contains(before, taint):
			continue
		}
		ours = append(ours, taint)
	}
	return taints, ours
}

// clone copies a map, and never returns nil.
func clone(m map[string]string) map[string]string {
	out := make(map[string]string, len(m))
	maps.Copy(out, m)
	return out
}
