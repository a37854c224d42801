package model

import (
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

// Goal is the controller's live view of which units exist. It has gaps, and
// what it does not show is unknown, not gone.
type Goal struct{ hooktool.GoalState }

var goalState = reactive.Fact(func(u *reactive.Unit) (hooktool.GoalState, error) { return u.Juju.GoalState() })

// GoalOf returns an empty view when goal-state fails, as it is known to.
func GoalOf(u *reactive.Unit) Goal {
	view, err := goalState(u)
	if err != nil {
		return Goal{}
	}
	return Goal{view}
}

// Presence is what a Goal says of one unit.
type Presence int

// A unit is Absent once it is dying.
const (
	Unknown Presence = iota
	Present
	Absent
)

// PresenceOf says whether a unit exists.
func (g Goal) PresenceOf(key identity.Key) Presence {
	units := g.Units
	if key.Kind != identity.ControlPlane {
		units = g.Relations[string(key.Kind)]
		// An application in another model is left out, or shown by its offer's URL.
		if _, shown := units[key.Application()]; !shown || identity.IsRemote(key.Application()) {
			return Unknown
		}
	}
	switch status, listed := units[key.Name]; {
	case len(units) == 0:
		return Unknown
	case !listed || status.Status == "dying":
		return Absent
	case key.Kind != identity.ControlPlane && !g.open(key.Kind, key.Application()):
		return Unknown
	}
	return Present
}

// PresenceOfHolder allows for subordinates, such as the cloud providers:
// goal-state shows their application, but no unit beside another principal.
// Only a node and a peer are sure to be listed while they exist.
func (g Goal) PresenceOfHolder(h *identity.Holder) Presence {
	_, isNode := h.Node()
	_, listed := g.Relations[string(h.Kind)][h.Name]
	if !listed && !isNode && h.Kind != identity.ControlPlane {
		return Unknown
	}
	return g.PresenceOf(h.Key)
}

// open reports whether an application's relation is neither ending nor suspended.
func (g Goal) open(kind identity.Kind, application string) bool {
	status := g.Relations[string(kind)][application].Status
	return status == "joined" || status == "joining"
}

// UnitsOf returns the live units of a related application, joined or not.
func (g Goal) UnitsOf(kind identity.Kind, application string) []string {
	var units []string
	for name := range g.Relations[string(kind)] {
		if strings.HasPrefix(name, application+"/") && g.PresenceOf(identity.Key{Kind: kind, Name: name}) == Present {
			units = append(units, name)
		}
	}
	slices.Sort(units)
	return units
}

// Leaving reports whether a related unit, or its relation, is known to be ending.
func (g Goal) Leaving(h *identity.Holder) bool {
	_, shown := g.Relations[string(h.Kind)][h.Application()]
	return shown && !identity.IsRemote(h.Application()) && (!g.open(h.Kind, h.Application()) || g.PresenceOfHolder(h) == Absent)
}
