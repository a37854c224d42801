package hooks

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

// goal is the controller's live view of which units exist. It has gaps, and
// what it does not show is unknown, not gone.
type goal struct{ hooktool.GoalState }

var goalState = reactive.NewFact(func(u *reactive.Unit) (goal, error) {
	state, err := u.Juju.GoalState()
	return goal{state}, err
})

// goalOf returns an empty view when goal-state fails, as it is known to.
func goalOf(u *reactive.Unit) goal {
	g, err := goalState.Of(u)
	if err != nil {
		return goal{}
	}
	return g
}

type presence int

const (
	unknown presence = iota
	present
	gone
)

func (g goal) presenceOf(key identity.Key) presence {
	units := g.Units
	if key.Kind != identity.ControlPlane {
		units = g.Relations[string(key.Kind)]
		// An application in another model is left out, or shown by its offer's URL.
		if _, shown := units[key.Application()]; !shown || identity.IsRemote(key.Application()) {
			return unknown
		}
	}
	switch status, listed := units[key.Name]; {
	case len(units) == 0:
		return unknown
	case !listed || status.Status == "dying":
		return gone
	case key.Kind != identity.ControlPlane && !g.open(key.Kind, key.Application()):
		return unknown
	}
	return present
}

// presenceOfHolder allows for subordinates, such as the cloud providers:
// goal-state shows their application, but no unit beside another principal.
// Only a node and a peer are sure to be listed while they exist.
func (g goal) presenceOfHolder(h *identity.Holder) presence {
	_, isNode := h.Node()
	_, listed := g.Relations[string(h.Kind)][h.Name]
	if !listed && !isNode && h.Kind != identity.ControlPlane {
		return unknown
	}
	return g.presenceOf(h.Key)
}

// open reports whether an application's relation is neither ending nor suspended.
func (g goal) open(kind identity.Kind, application string) bool {
	status := g.Relations[string(kind)][application].Status
	return status == "joined" || status == "joining"
}

// unitsOf returns the live units of a related application, joined or not.
func (g goal) unitsOf(kind identity.Kind, application string) []string {
	var units []string
	for name := range g.Relations[string(kind)] {
		if strings.HasPrefix(name, application+"/") && g.presenceOf(identity.Key{Kind: kind, Name: name}) == present {
			units = append(units, name)
		}
	}
	slices.Sort(units)
	return units
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// leaving reports whether a related unit, or its relation, is known to be ending.
func (g goal) leaving(h *identity.Holder) bool {
	_, shown := g.Relations[string(h.Kind)][h.Application()]
	return shown && !identity.IsRemote(h.Application()) && (!g.open(h.Kind, h.Application()) || g.presenceOfHolder(h) == gone)
}
