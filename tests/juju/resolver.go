package juju

// event is one run of a charm's code: a hook, an action or juju exec.
type event struct {
	hook   string
	action string
	params map[string]any
	// exec marks juju exec, and code is what it runs if not the charm.
	exec bool
	code Dispatch

	view                      *view
	relationHook              relationHook
	remoteUnit, departingUnit string

	secretURI, secretLabel string
	secretRevision         int

	// done notes that the agent has handled the event.
	done func()
}

// next returns the first hook that is due, or nil.
func (u *Unit) next() *event {
	if u.paused || u.gone {
		return nil
	}
	if u.failed != nil {
		return u.failed
	}
	if !u.installed {
		u.charm, u.revision = u.Application.charm, u.Application.revision
		return &event{hook: "install", done: func() { u.installed = true }}
	}
	if e := u.nextUrgent(); e != nil {
		return e
	}
	if u.dying {
		return u.nextTeardown()
	}
	return u.nextRoutine()
}

// nextUrgent returns a hook that runs ahead of actions.
func (u *Unit) nextUrgent() *event {
	if u.dying {
		return nil
	}
	u.enterScopes()
	for _, v := range u.views {
		if !v.created {
			return v.event(created, "")
		}
	}
	settings := u.Application.leaderSettings.version
	switch {
	case u.IsLeader() && !u.knowsItLeads:
		return &event{hook: "leader-elected", done: func() { u.knowsItLeads, u.leaderSettings = u.IsLeader(), settings }}
	case !u.IsLeader() && u.leaderSettings != settings && !u.model.juju4:
		return &event{hook: "leader-settings-changed", done: func() { u.leaderSettings = settings }}
	}
	return u.nextSecretHook()
}

func (u *Unit) nextRoutine() *event {
	a := u.Application
	if u.revision != a.revision && !u.holdsCharm {
		u.charm, u.revision = a.charm, a.revision
		return &event{hook: "upgrade-charm", done: func() { u.configDue = true }}
	}
	if config := a.config; u.configDue || !a.sameConfig(u.config) {
		return &event{hook: "config-changed", done: func() { u.config, u.configDue = config, false }}
	}
	if !u.started {
		return &event{hook: "start", done: func() { u.started = true }}
	}
	if e := u.nextRelationHook(); e != nil {
		return e
	}
	if u.updateStatusDue {
		return &event{hook: "update-status", done: func() { u.updateStatusDue = false }}
	}
	return nil
}

func (u *Unit) nextTeardown() *event {
	if e := u.nextRelationHook(); e != nil {
		return e
	}
	if u.started && !u.stopped {
		return &event{hook: "stop", done: func() { u.stopped = true }}
	}
	return &event{hook: "remove", done: u.ForceRemove}
}

// nextRelationHook starts at a random relation, as the agent ranges over a map.
func (u *Unit) nextRelationHook() *event {
	if len(u.views) == 0 {
		return nil
	}
	start := u.model.random.IntN(len(u.views))
	for i := range u.views {
		v := u.views[(start+i)%len(u.views)]
		if !v.created {
			continue
		}
		if e := v.next(); e != nil {
			return e
		}
	}
	return nil
}
