package juju

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/juju/charm/v12"
)

// Relation joins two endpoints, or one peer endpoint to itself.
type Relation struct {
	ID int

	model                     *Model
	ends                      [2]*end
	perContainer, crossModel  bool
	dying, suspended, dropped bool
	// dangling says that the agents were not told when it was dropped.
	dangling bool
	// views counts the agents that have yet to leave.
	views int
}

// end is one application's side of a relation.
type end struct {
	app      *Application
	endpoint string
	// alias is the application's name as the other side sees it.
	alias  string
	appBag versioned
	// unitBags outlive their units. The key is the unit's name under alias.
	unitBags map[string]*versioned
	// scopes has one entry under nil, or one per principal unit when the
	// relation has container scope.
	scopes map[*Unit]*scope
}

// scope is the units of one end that a unit at the other end can see.
type scope struct {
	present map[string]bool
	views   []*view
}

func newEnd(app *Application, endpoint string) *end {
	return &end{app: app, endpoint: endpoint, alias: app.Name, unitBags: map[string]*versioned{}, scopes: map[*Unit]*scope{}}
}

func (e *end) nameOf(u *Unit) string { return e.alias + u.Name[len(e.app.Name):] }

// Relate joins two endpoints, each written "application:endpoint".
func (m *Model) Relate(first, second string) *Relation {
	m.t.Helper()
	a, aSpec := m.findEnd(first)
	b, bSpec := m.findEnd(second)
	if a.app == b.app || aSpec.Interface != bSpec.Interface || aSpec.Role == bSpec.Role || aSpec.Role == charm.RolePeer || bSpec.Role == charm.RolePeer {
		m.t.Fatalf("cannot relate %s to %s: no relations found", first, second)
	}
	for _, r := range a.app.Relations(a.endpoint) {
		if other := r.otherEnd(a.app); other.app == b.app && other.endpoint == b.endpoint {
			m.t.Fatalf("cannot relate %s to %s: relation already exists", first, second)
		}
	}
	perContainer := aSpec.Scope == charm.ScopeContainer || bSpec.Scope == charm.ScopeContainer
	if perContainer && !a.app.charm.Meta.Subordinate && !b.app.charm.Meta.Subordinate {
		m.t.Fatalf("cannot relate %s to %s: container scoped relation requires at least one subordinate application", first, second)
	}
	r := m.addRelation(a, b)
	r.perContainer = perContainer
	return r
}

// RelateAcrossModels is Relate for a consumer in another model. The offering
// side knows it only as remote-<hex>, and goal-state shows none of its units.
func (m *Model) RelateAcrossModels(offer, consumer string) *Relation {
	m.t.Helper()
	r := m.Relate(offer, consumer)
	r.crossModel = true
	r.ends[1].alias = "remote-" + m.randomHex(16)
	return r
}

func (m *Model) findEnd(text string) (*end, charm.Relation) {
	m.t.Helper()
	name, endpoint, _ := strings.Cut(text, ":")
	app := m.apps[name]
	if app == nil || app.dying {
		m.t.Fatalf("application %q not found or not alive", name)
		return nil, charm.Relation{}
	}
	spec, ok := app.charm.endpoint(endpoint)
	if !ok {
		m.t.Fatalf("application %q has no %q relation", name, endpoint)
	}
	if spec.Limit > 0 && len(app.Relations(endpoint)) >= spec.Limit {
		m.t.Fatalf("establishing a new relation for %s would exceed its maximum relation limit of %d", text, spec.Limit)
	}
	return newEnd(app, endpoint), spec
}

func (m *Model) addRelation(a, b *end) *Relation {
	r := &Relation{ID: m.nextRelation, model: m, ends: [2]*end{a, b}}
	m.nextRelation++
	m.relations = append(m.relations, r)
	for _, e := range r.distinctEnds() {
		e.app.relations = append(e.app.relations, r)
		e.app.wake()
	}
	return r
}

// String returns Juju's key for the relation, which has the requirer first.
func (r *Relation) String() string {
	var names []string
	for _, e := range r.distinctEnds() {
		names = append(names, fmt.Sprintf("%s:%s", e.app.Name, e.endpoint))
	}
	if first, _ := r.ends[0].app.charm.endpoint(r.ends[0].endpoint); first.Role == charm.RoleProvider {
		slices.Reverse(names)
	}
	return strings.Join(names, " ")
}

// NameOf returns a unit's name as the other end sees it.
func (r *Relation) NameOf(u *Unit) string { return r.endOf(u.Application).nameOf(u) }

// UnitBag returns a copy of a unit's committed databag.
func (r *Relation) UnitBag(u *Unit) Bag {
	e := r.endOf(u.Application)
	if stored := e.unitBags[e.nameOf(u)]; stored != nil {
		return maps.Clone(stored.bag)
	}
	return nil
}

// AppBag returns a copy of an application's committed databag.
func (r *Relation) AppBag(a *Application) Bag { return maps.Clone(r.endOf(a).appBag.bag) }

// SetUnitBag merges update into a unit's databag, as if a hook of the unit had.
func (r *Relation) SetUnitBag(u *Unit, update Bag) {
	e := r.endOf(u.Application)
	name := e.nameOf(u)
	if e.unitBags[name] == nil {
		e.unitBags[name] = &versioned{}
	}
	if e.unitBags[name].replace(merged(e.unitBags[name].bag, update)) {
		r.announce(u)
	}
}

// SetAppBag merges update into an application's databag, as if its leader had.
func (r *Relation) SetAppBag(a *Application, update Bag) {
	if e := r.endOf(a); e.appBag.replace(merged(e.appBag.bag, update)) {
		r.otherEnd(a).app.wake()
	}
}

// Seat adds a unit of app that has already joined, with the given databag, and
// that the other end has already seen. No hook runs on either side, so
// thousands are cheap. The unit's agent is paused; once resumed, it starts
// from install.
func (r *Relation) Seat(app *Application, bag func(*Unit) Bag) *Unit {
	r.model.t.Helper()
	u := app.AddUnit()
	u.Pause()
	r.SetUnitBag(u, merged(u.networkSettings(), bag(u)))
	e := r.endOf(app)
	name := e.nameOf(u)
	r.scope(e, u).present[name] = true
	for _, v := range r.scope(r.otherEnd(app), u).views {
		v.members[name] = &member{version: e.unitBags[name].version}
	}
	return u
}

// Remove starts to remove the relation. It goes when every agent has left it.
func (r *Relation) Remove() {
	r.dying = true
	r.reconsiderAll()
	r.dropIfEmpty()
}

// ForceRemove drops the relation from the controller before any agent has left
// it, as --force can. No hook tells of that. The agents go on listing it and
// its members, and whatever they have not cached is denied to them.
func (r *Relation) ForceRemove() {
	r.dying, r.dangling = true, true
	r.eachView(func(v *view) { v.created = true })
	r.drop()
}

// Gone reports whether the relation's removal is complete.
func (r *Relation) Gone() bool { return r.dropped }

// Suspend makes a cross-model relation look removed to both ends.
func (r *Relation) Suspend() {
	r.model.t.Helper()
	if !r.crossModel {
		r.model.t.Fatalf("cannot suspend relation %q: it is not a cross-model relation", r)
	}
	r.suspended = true
	r.reconsiderAll()
}

// Resume undoes Suspend. The relation keeps its id and its databags.
func (r *Relation) Resume() {
	r.suspended = false
	r.reconsiderAll()
}

func (r *Relation) isPeer() bool { return r.ends[0] == r.ends[1] }

func (r *Relation) ending() bool { return r.dying || r.suspended }

func (r *Relation) distinctEnds() []*end {
	if r.isPeer() {
		return r.ends[:1]
	}
	return r.ends[:]
}

func (r *Relation) endOf(a *Application) *end {
	if r.ends[0].app == a {
		return r.ends[0]
	}
	if r.ends[1].app != a {
		r.model.t.Fatalf("%s is not part of relation %q", a.Name, r)
	}
	return r.ends[1]
}

func (r *Relation) otherEnd(a *Application) *end {
	if r.ends[0].app == a {
		return r.ends[1]
	}
	return r.ends[0]
}

// scope returns the part of e that shares a scope with u.
func (r *Relation) scope(e *end, u *Unit) *scope {
	var key *Unit
	if r.perContainer {
		key = u.container()
	}
	if e.scopes[key] == nil {
		e.scopes[key] = &scope{present: map[string]bool{}}
	}
	return e.scopes[key]
}

// announce tells those who can see u that it came, changed or went.
func (r *Relation) announce(u *Unit) {
	name := r.NameOf(u)
	for _, v := range r.scope(r.otherEnd(u.Application), u).views {
		v.reconsider(name)
	}
}

// unseat takes u out of the other end's sight.
func (r *Relation) unseat(u *Unit) {
	e := r.endOf(u.Application)
	delete(r.scope(e, u).present, e.nameOf(u))
	r.announce(u)
}

func (r *Relation) eachView(visit func(*view)) {
	for _, e := range r.distinctEnds() {
		for _, u := range e.app.units {
			if v := u.viewOf(r.ID); v != nil {
				visit(v)
			}
		}
	}
}

func (r *Relation) reconsiderAll() {
	r.eachView((*view).reconsiderAll)
	for _, e := range r.distinctEnds() {
		e.app.wake()
	}
}

func (r *Relation) dropIfEmpty() {
	if r.dying && r.views == 0 {
		r.drop()
	}
}

func (r *Relation) drop() {
	if r.dropped {
		return
	}
	r.dropped = true
	if !r.dangling {
		r.eachView(func(v *view) { v.unit.views = without(v.unit.views, v) })
	}
	r.model.relations = without(r.model.relations, r)
	for _, e := range r.distinctEnds() {
		e.app.relations = without(e.app.relations, r)
		for _, u := range e.app.units {
			if u.principal != nil && !slices.ContainsFunc(e.app.relations, u.belongsIn) {
				u.Remove()
			}
		}
		e.app.dropIfEmpty()
	}
}

// belongsIn reports whether r is a container-scoped relation between a
// subordinate and its principal.
func (u *Unit) belongsIn(r *Relation) bool {
	return r.perContainer && r.otherEnd(u.Application).app == u.principal.Application
}
