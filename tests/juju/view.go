package juju

import (
	"container/heap"
	"slices"
)

// view is one agent's own record of a relation: the hooks it has run there.
type view struct {
	unit          *Unit
	relation      *Relation
	local, remote *end

	created    bool
	members    map[string]*member
	appVersion int
	// changedOwed is the unit whose joined hook ran last, until its changed has.
	changedOwed string
	// agenda holds at least every hook that is due for a remote unit.
	agenda agenda
	listed map[agendaItem]bool
}

// member is a remote unit for which a joined hook has run.
type member struct {
	version int
	// cached is its databag as first read since its last changed hook.
	cached Bag
}

// relationHook is ordered by priority.
type relationHook int

const (
	departed relationHook = iota
	joined
	changed
	created
	broken
	noHook
)

func (h relationHook) String() string {
	return [...]string{"departed", "joined", "changed", "created", "broken", "none"}[h]
}

// enterScopes makes the unit a part of each relation that it should be in.
func (u *Unit) enterScopes() {
	if !u.installed || u.dying {
		return
	}
	for _, r := range u.Application.relations {
		if r.ending() || u.viewOf(r.ID) != nil || u.principal != nil && r.perContainer && !u.belongsIn(r) {
			continue
		}
		if _, known := u.charm.endpoint(r.endOf(u.Application).endpoint); known {
			u.enter(r)
		}
	}
}

func (u *Unit) enter(r *Relation) {
	v := &view{
		unit: u, relation: r, local: r.endOf(u.Application), remote: r.otherEnd(u.Application),
		members: map[string]*member{}, listed: map[agendaItem]bool{},
	}
	u.views = append(u.views, v)
	r.views++
	own := r.scope(v.local, u)
	own.views = append(own.views, v)
	own.present[v.local.nameOf(u)] = true
	r.SetUnitBag(u, u.networkSettings())
	r.announce(u)
	v.reconsiderAll()

	beside := func(s *Unit) bool { return s.Application == v.remote.app && !s.dying }
	if r.perContainer && u.principal == nil && !slices.ContainsFunc(u.subordinates, beside) {
		s := v.remote.app.newUnit()
		s.principal, s.Machine, s.Hostname = u, u.Machine, u.Hostname
		u.subordinates = append(u.subordinates, s)
	}
}

func (u *Unit) viewOf(id int) *view {
	for _, v := range u.views {
		if v.relation.ID == id {
			return v
		}
	}
	return nil
}

// withdraw tells the other end that this unit is going.
func (v *view) withdraw() { v.relation.unseat(v.unit) }

// leave ends the agent's part in the relation.
func (v *view) leave() {
	r := v.relation
	own := r.scope(v.local, v.unit)
	own.views = without(own.views, v)
	v.unit.views = without(v.unit.views, v)
	v.withdraw()
	r.views--
	r.dropIfEmpty()
}

func (v *view) ending() bool { return v.unit.dying || v.relation.ending() }

func (v *view) present() map[string]bool { return v.relation.scope(v.remote, v.unit).present }

// owed returns the hook that is due for a remote unit.
func (v *view) owed(name string) relationHook {
	present := !v.ending() && v.present()[name] && name != v.unit.Name
	seen := v.members[name]
	switch {
	case seen != nil && !present:
		return departed
	case seen == nil && present:
		return joined
	case seen != nil && seen.version != v.remote.unitBags[name].version:
		return changed
	}
	return noHook
}

func (v *view) reconsider(name string) {
	item := agendaItem{v.owed(name), name}
	if item.hook == noHook {
		return
	}
	if !v.listed[item] {
		v.listed[item] = true
		heap.Push(&v.agenda, item)
	}
	v.unit.wake()
}

func (v *view) reconsiderAll() {
	for name := range v.members {
		v.reconsider(name)
	}
	for name := range v.present() {
		v.reconsider(name)
	}
}

// firstOwed drops what is no longer due from the agenda, and returns its head.
func (v *view) firstOwed() agendaItem {
	for len(v.agenda) > 0 {
		item := v.agenda[0]
		if v.owed(item.unit) == item.hook {
			return item
		}
		heap.Pop(&v.agenda)
		delete(v.listed, item)
	}
	return agendaItem{hook: noHook}
}

// next returns the hook that is due on a created relation, or nil.
func (v *view) next() *event {
	if v.relation.dangling {
		return nil
	}
	if v.changedOwed != "" {
		return v.event(changed, v.changedOwed)
	}
	first := v.firstOwed()
	switch {
	case first.hook == departed:
		return v.event(departed, first.unit)
	case v.ending() && v.relation.isPeer():
		return nil
	case v.ending():
		return v.event(broken, "")
	case v.appVersion != v.remote.appBag.version:
		return v.event(changed, "")
	case first.hook != noHook:
		return v.event(first.hook, first.unit)
	}
	return nil
}

func (v *view) event(hook relationHook, name string) *event {
	e := &event{hook: v.local.endpoint + "-relation-" + hook.String(), view: v, relationHook: hook, remoteUnit: name}
	version := v.remote.appBag.version
	if name != "" {
		version = v.remote.unitBags[name].version
	}
	if hook == departed {
		e.departingUnit = name
		if v.unit.dying {
			e.departingUnit = v.unit.Name
		}
	}
	e.done = func() { v.handled(hook, name, version) }
	return e
}

func (v *view) handled(hook relationHook, name string, version int) {
	switch {
	case hook == created:
		v.created = true
	case hook == broken:
		v.leave()
	case name == "":
		v.appVersion = version
	case hook == joined:
		v.members[name], v.changedOwed = &member{version: version}, name
	case hook == changed:
		v.members[name].version, v.changedOwed = version, ""
	case hook == departed:
		delete(v.members, name)
	}
	if name != "" {
		v.reconsider(name)
	}
}

type agendaItem struct {
	hook relationHook
	unit string
}

// agenda is a heap by priority, then by unit name in string order.
type agenda []agendaItem

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return a[i].hook < a[j].hook || a[i].hook == a[j].hook && a[i].unit < a[j].unit
}
func (a *agenda) Push(item any) { *a = append(*a, item.(agendaItem)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
