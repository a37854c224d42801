package juju

import (
	"fmt"
	"slices"

	"github.com/juju/charm/v12"

	"github.com/muster-charm/muster/lib/hooktool"
)

// Unit is one unit with its agent.
type Unit struct {
	Name        string
	Application *Application
	Number      int
	// Machine and Hostname name the unit's machine. Set Hostname before the
	// first hook to make two machines share one.
	Machine  int
	Hostname string
	// CharmDir is given to hooks as JUJU_CHARM_DIR.
	CharmDir string
	// Status is what the charm last set.
	Status hooktool.Status

	model        *Model
	address      string
	principal    *Unit
	subordinates []*Unit
	ports        map[string]bool
	state        Bag
	// secrets holds the ids of those that the unit owns or has read.
	secrets map[string]bool
	// farLabels holds the ids of the secrets in other models that the unit has labelled.
	farLabels   map[string]string
	dying, gone bool

	// What the agent has handled.
	charm                       *Charm
	revision                    int
	installed, started, stopped bool
	knowsItLeads                bool
	leaderSettings              int
	config                      charm.Settings
	configDue, updateStatusDue  bool
	views                       []*view
	changedSecrets              []string
	obsolete                    []revisionID
	failed                      *event

	awake, paused, holdsCharm bool
	faults                    faults
}

func newUnit(a *Application, number int) *Unit {
	return &Unit{
		Name:           fmt.Sprintf("%s/%d", a.Name, number),
		Application:    a,
		Number:         number,
		CharmDir:       fmt.Sprintf("/var/lib/juju/agents/unit-%s-%d/charm", a.Name, number),
		Status:         hooktool.Status{State: "unknown"},
		model:          a.model,
		charm:          a.charm,
		leaderSettings: -1,
		configDue:      true,
	}
}

// String returns the unit's name.
func (u *Unit) String() string { return u.Name }

// IsLeader reports whether the unit holds its application's lease.
func (u *Unit) IsLeader() bool { return u.Application.leader == u }

// Dying reports whether the unit has been asked to go.
func (u *Unit) Dying() bool { return u.dying }

// Gone reports whether the unit's removal is complete.
func (u *Unit) Gone() bool { return u.gone }

// Paused reports whether the unit's agent is down.
func (u *Unit) Paused() bool { return u.paused }

// InError reports whether a failed hook waits to be retried.
func (u *Unit) InError() bool { return u.failed != nil }

// Principal returns the unit that a subordinate runs beside, or nil.
func (u *Unit) Principal() *Unit { return u.principal }

// OpenPorts returns the unit's open ports, such as "6443/tcp".
func (u *Unit) OpenPorts() []string { return sortedKeys(u.ports) }

// Address returns the address of the unit's machine.
func (u *Unit) Address() string { return u.container().address }

// SetAddress changes the machine's address, which causes config-changed.
func (u *Unit) SetAddress(address string) {
	u.container().address = address
	u.configDue = true
	u.wake()
	for _, v := range u.views {
		v.relation.SetUnitBag(u, u.networkSettings())
	}
}

// Elect gives the unit the lease. The old leader gets no hook.
func (u *Unit) Elect() {
	u.model.t.Helper()
	if u.gone {
		u.model.t.Fatalf("cannot elect %s: it is gone", u)
	}
	if old := u.Application.leader; old != nil && old != u {
		old.knowsItLeads = false
	}
	u.Application.leader = u
	u.wake()
}

// Pause stops the unit's agent. A paused leader keeps the lease until another
// unit is elected.
func (u *Unit) Pause() { u.paused = true }

// Resume starts the agent again.
func (u *Unit) Resume() {
	u.paused = false
	u.wake()
}

// HoldCharm keeps the unit on its present code through a refresh, while its
// other hooks run.
func (u *Unit) HoldCharm() { u.holdsCharm = true }

// ReleaseCharm undoes HoldCharm.
func (u *Unit) ReleaseCharm() {
	u.holdsCharm = false
	u.wake()
}

// Remove starts to remove the unit. Others hear of it at once, before its own
// last hooks; a leader stays leader until it is gone.
func (u *Unit) Remove() {
	if u.dying {
		return
	}
	u.dying = true
	for _, v := range u.views {
		v.withdraw()
		v.reconsiderAll()
	}
	for _, subordinate := range u.subordinates {
		subordinate.Remove()
	}
	u.wake()
	if !u.installed && u.failed == nil {
		u.ForceRemove()
	}
}

// ForceRemove takes the unit away without running its hooks, as
// juju remove-unit --force does for a lost machine.
func (u *Unit) ForceRemove() {
	if u.gone {
		return
	}
	u.dying, u.gone = true, true
	a := u.Application
	a.units = without(a.units, u)
	delete(u.model.units, u.Name)
	for _, r := range a.relations {
		r.unseat(u)
	}
	for _, v := range u.views {
		v.leave()
	}
	for _, subordinate := range u.subordinates {
		subordinate.Remove()
	}
	if u.principal != nil {
		u.principal.subordinates = without(u.principal.subordinates, u)
	}
	u.model.forgetUnit(u)
	if a.leader == u {
		a.leader = nil
		a.electSuccessor()
	}
	a.dropIfEmpty()
}

// electSuccessor prefers a unit that can act on the lease.
func (a *Application) electSuccessor() {
	able := slices.IndexFunc(a.units, func(u *Unit) bool { return !u.paused && !u.dying })
	if len(a.units) > 0 {
		a.units[max(able, 0)].Elect()
	}
}

// container returns the principal unit of the unit's machine.
func (u *Unit) container() *Unit {
	if u.principal != nil {
		return u.principal
	}
	return u
}

// networkSettings is what Juju itself writes into each of the unit's databags.
func (u *Unit) networkSettings() Bag {
	bag := Bag{"ingress-address": u.Address(), "egress-subnets": hostSubnet(u.Address())}
	if !u.model.juju4 {
		bag["private-address"] = u.Address()
	}
	return bag
}

func (u *Unit) wake() {
	if !u.awake && !u.paused && !u.gone {
		u.awake = true
		u.model.awake = append(u.model.awake, u)
	}
}
