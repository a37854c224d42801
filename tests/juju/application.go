package juju

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"github.com/juju/charm/v12"

	"github.com/muster-charm/muster/lib/hooktool"
)

var applicationName = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*$`)

// Application is a deployed charm.
type Application struct {
	Name string
	// Status and Version are what the charm last set.
	Status  hooktool.Status
	Version string

	model          *Model
	charm          *Charm
	units          []*Unit
	relations      []*Relation
	leader         *Unit
	config         charm.Settings
	leaderSettings versioned
	resources      map[string]string
	obsolete       []revisionID
	dying          bool
	nextUnit       int
	// revision counts refreshes and attached resources.
	revision int
}

// Deploy adds an application with some units. The first unit leads. A name can
// be used again once its application is gone, and numbering then starts afresh.
func (m *Model) Deploy(name string, ch *Charm, units int) *Application {
	m.t.Helper()
	if !applicationName.MatchString(name) {
		m.t.Fatalf("invalid application name %q", name)
	}
	if m.apps[name] != nil {
		m.t.Fatalf("cannot add application %q: application already exists", name)
	}
	a := &Application{Name: name, model: m, charm: ch, config: charm.Settings{}, resources: map[string]string{}}
	a.Status.State = "unknown"
	m.apps[name] = a
	a.addPeerRelations()
	for range units {
		a.AddUnit()
	}
	return a
}

// Units returns the units that are not gone, oldest first.
func (a *Application) Units() []*Unit { return slices.Clone(a.units) }

// Leader returns the unit that holds the lease, or nil.
func (a *Application) Leader() *Unit { return a.leader }

// Relations returns the relations on an endpoint, oldest first.
func (a *Application) Relations(endpoint string) []*Relation {
	return slices.DeleteFunc(slices.Clone(a.relations), func(r *Relation) bool { return r.endOf(a).endpoint != endpoint })
}

// AddUnit adds a unit on a new machine.
func (a *Application) AddUnit() *Unit {
	a.model.t.Helper()
	return a.AddUnitNumbered(a.nextUnit)
}

// AddUnitNumbered is AddUnit after the numbers below n have been used up.
func (a *Application) AddUnitNumbered(n int) *Unit {
	m := a.model
	m.t.Helper()
	switch {
	case a.dying:
		m.t.Fatalf("cannot add unit to application %q: application is not alive", a.Name)
	case a.charm.Meta.Subordinate:
		m.t.Fatalf("cannot add unit to application %q: application is a subordinate", a.Name)
	case n < a.nextUnit:
		m.t.Fatalf("cannot add unit %s/%d: the next number is %d", a.Name, n, a.nextUnit)
	}
	a.nextUnit = n
	u := a.newUnit()
	u.Machine = m.nextMachine
	m.nextMachine++
	u.Hostname = fmt.Sprintf("juju-%s-%d", m.UUID[len(m.UUID)-6:], u.Machine)
	u.address = fmt.Sprintf("198.18.%d.%d", u.Machine/250, u.Machine%250+2)
	return u
}

func (a *Application) newUnit() *Unit {
	u := newUnit(a, a.nextUnit)
	a.nextUnit++
	a.units = append(a.units, u)
	a.model.units[u.Name] = u
	if a.leader == nil {
		a.leader = u
	}
	u.wake()
	return u
}

// SetConfig sets options from text, as juju config does.
func (a *Application) SetConfig(options map[string]string) {
	a.model.t.Helper()
	settings, err := a.charm.Config.ParseSettingsStrings(options)
	if err != nil {
		a.model.t.Fatalf("cannot configure %s: %v", a.Name, err)
	}
	config := maps.Clone(a.config)
	maps.Copy(config, settings)
	a.replaceConfig(config)
}

// ResetConfig gives options their defaults again.
func (a *Application) ResetConfig(options ...string) {
	config := maps.Clone(a.config)
	for _, option := range options {
		delete(config, option)
	}
	a.replaceConfig(config)
}

// replaceConfig never changes the old map, which units keep to compare with.
func (a *Application) replaceConfig(config charm.Settings) {
	a.config = config
	a.wake()
}

// sameConfig reports whether a unit that saw config has nothing new to see.
func (a *Application) sameConfig(config charm.Settings) bool {
	return len(config) == len(a.config) && (len(config) == 0 || reflect.DeepEqual(config, a.config))
}

// SetLeaderSettings merges update into the leader settings, as leader-set does.
func (a *Application) SetLeaderSettings(update Bag) {
	if a.leaderSettings.replace(merged(a.leaderSettings.bag, update)) {
		a.wake()
	}
}

// Attach supplies a file resource. Running units get upgrade-charm.
func (a *Application) Attach(resource, path string) {
	a.model.t.Helper()
	if _, ok := a.charm.Meta.Resources[resource]; !ok {
		a.model.t.Fatalf("unrecognized resource %q", resource)
	}
	a.resources[resource] = path
	a.revision++
	a.wake()
}

// Refresh moves the application to another charm of the same name. Each unit
// changes over at its own upgrade-charm; see Unit.HoldCharm.
func (a *Application) Refresh(ch *Charm) {
	m := a.model
	m.t.Helper()
	if ch.Meta.Name != a.charm.Meta.Name {
		m.t.Fatalf("cannot refresh %q to %q", a.charm.Meta.Name, ch.Meta.Name)
	}
	var dropped []*Relation
	for _, r := range a.relations {
		name := r.endOf(a).endpoint
		old, _ := a.charm.endpoint(name)
		now, kept := ch.endpoint(name)
		narrowed := old.Scope == charm.ScopeGlobal && now.Scope == charm.ScopeContainer
		switch {
		case kept && now.Role == old.Role && now.Interface == old.Interface && !narrowed:
		case !r.isPeer():
			m.t.Fatalf("cannot refresh %s: would break relation %q", a.Name, r)
		case m.juju4:
			m.t.Fatalf("cannot refresh %s: charm has no corresponding peer relation %q", a.Name, name)
		default:
			dropped = append(dropped, r)
		}
	}
	for _, r := range dropped {
		r.drop()
	}
	a.charm = ch
	a.revision++
	a.addPeerRelations()
	a.replaceConfig(ch.Config.FilterSettings(a.config))
}

// Remove starts to remove the application, its relations and its units.
func (a *Application) Remove() {
	a.dying = true
	for _, u := range a.units {
		u.Remove()
	}
	for _, r := range a.relations {
		if !r.isPeer() {
			r.Remove()
		}
	}
	a.dropIfEmpty()
}

// Gone reports whether the application's removal is complete.
func (a *Application) Gone() bool { return a.model.apps[a.Name] != a }

func (a *Application) dropIfEmpty() {
	related := slices.ContainsFunc(a.relations, func(r *Relation) bool { return !r.isPeer() })
	if !a.dying || len(a.units) > 0 || related || a.Gone() {
		return
	}
	delete(a.model.apps, a.Name)
	for _, r := range a.relations {
		r.drop()
	}
	for _, s := range a.model.secrets {
		if s.owner.app == a {
			a.model.removeSecret(s)
		}
	}
}

func (a *Application) addPeerRelations() {
	for _, name := range sortedKeys(a.charm.Meta.Peers) {
		if len(a.Relations(name)) == 0 {
			end := newEnd(a, name)
			a.model.addRelation(end, end)
		}
	}
}

func (a *Application) wake() {
	for _, u := range a.units {
		u.wake()
	}
}
