package nodes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/pools"
)

// charmLabel and pools.StockLabel are what the stock charms put on the Node of each of their units.
const charmLabel = "juju-charm"

// Holder is a unit that has a kubelet token, and the node name in that token.
type Holder struct {
	Unit, Application, Name string
}

// Plan is everything that decides what the Nodes carry.
type Plan struct {
	Rules   pools.Rules
	Holders []Holder
	// ControlPlane is the application whose Nodes also get ControlPlaneLabels,
	// and the two labels by which workloads select the stock charm's.
	ControlPlane string
	// ControlPlaneLabels is nil when they are not known. Those Nodes then have
	// no assignment, and so keep what they have.
	ControlPlaneLabels label.Set
	// Places say where the control plane's machines are, by unit.
	Places map[string]Place `json:",omitempty"`
}

// OnlyControlPlane narrows the plan to the machines of the control plane, with
// any worker that shares one.
func (p Plan) OnlyControlPlane() Plan {
	names := p.controlPlaneNames()
	p.Holders = slices.DeleteFunc(slices.Clone(p.Holders), func(h Holder) bool { return !slices.Contains(names, h.Name) })
	return p
}

func (p Plan) controlPlaneNames() []string {
	var names []string
	for _, h := range p.Holders {
		if h.Application == p.ControlPlane {
			names = append(names, h.Name)
		}
	}
	return names
}

// For returns what the Node of one unit of application is to carry.
func (p Plan) For(unit, application string) Assignment {
	pool := p.Rules.For(application)
	pool.Labels[pools.ApplicationLabel] = application
	a := Assignment{Unit: unit, Labels: pool.Labels, Taints: pool.Taints}
	if application == p.ControlPlane {
		stock := Assignment{Labels: label.Set{pools.StockLabel: application, charmLabel: "kubernetes-control-plane"}, Place: p.Places[unit]}
		return a.Over(Assignment{Labels: p.ControlPlaneLabels}).Over(stock)
	}
	return a
}

// Assignments returns what each held Node is to carry, by its name. When units
// share a machine their Node gets what each would, and belongs to the worker
// whose name sorts last.
func (p Plan) Assignments() map[string]Assignment {
	rank := func(h Holder) string {
		if h.Application == p.ControlPlane {
			return ""
		}
		return h.Unit
	}
	holders := slices.Clone(p.Holders)
	slices.SortStableFunc(holders, func(a, b Holder) int { return cmp.Compare(rank(a), rank(b)) })
	assignments := make(map[string]Assignment, len(holders))
	for _, h := range holders {
		// A worker sets these itself, and waits for as long as admission refuses it.
		delete(assignments[h.Name].Labels, pools.StockLabel)
		delete(assignments[h.Name].Labels, charmLabel)
		assignments[h.Name] = p.For(h.Unit, h.Application).Over(assignments[h.Name])
	}
	if p.ControlPlaneLabels == nil {
		for _, name := range p.controlPlaneNames() {
			delete(assignments, name)
		}
	}
	return assignments
}

// Strays are the Nodes whose name is in no unit's token.
type Strays struct {
	// Orphans belonged to a unit that has left, or that now has another Node.
	Orphans []kube.Node
	// Mismatches seem to be a unit's, under another name than its token's.
	Mismatches []Mismatch
	// Unknown names the Nodes that show no sign of having been a unit's.
	Unknown []string
}

// Mismatch is a Node, and the unit that asked for a different name for it.
type Mismatch struct {
	Node   string
	Holder Holder
}

// Survey finds the strays among all of a cluster's Nodes, in their order.
func Survey(all []kube.Node, holders []Holder) Strays {
	registered := make(map[string]bool, len(all))
	for _, node := range all {
		registered[node.Name] = true
	}
	held := make(map[string]bool, len(holders))
	// Only a holder that has no Node of its own can be the other half of a mismatch.
	byUnit, byShortName := map[string]Holder{}, map[string]Holder{}
	for _, h := range holders {
		held[h.Name] = true
		if !registered[h.Name] {
			byUnit[h.Unit], byShortName[shortName(h.Name)] = h, h
		}
	}
	var strays Strays
	for _, node := range all {
		if held[node.Name] {
			continue
		}
		unit := node.Annotations[UnitAnnotation]
		switch holder := cmp.Or(byUnit[unit], byShortName[shortName(node.Name)]); {
		case holder != Holder{}:
			strays.Mismatches = append(strays.Mismatches, Mismatch{Node: node.Name, Holder: holder})
		case unit != "" || node.Labels[pools.StockLabel] != "":
			strays.Orphans = append(strays.Orphans, node)
		default:
			strays.Unknown = append(strays.Unknown, node.Name)
		}
	}
	return strays
}

func shortName(name string) string {
	short, _, _ := strings.Cut(strings.ToLower(name), ".")
	return short
}
