package juju

import (
	"maps"
	"strings"

	"github.com/juju/errors"
)

// Params are an action's parameters, as they would be written in YAML.
type Params = map[string]any

// Step runs the unit's first due hook, or retries the one that failed. It
// returns nil when nothing is due or the agent is paused.
func (u *Unit) Step() *Record {
	e := u.next()
	if e == nil {
		return nil
	}
	record := u.execute(e)
	if u.failed = e; record.Err == nil {
		u.SkipFailedHook()
	}
	return u.model.publish(record)
}

// Settle is Model.Settle for this unit alone.
func (u *Unit) Settle() []*Record {
	u.model.t.Helper()
	return u.model.drain(u.Step)
}

// SkipFailedHook counts the failed hook as handled, as juju resolved --no-retry does.
func (u *Unit) SkipFailedHook() {
	if e := u.failed; e != nil {
		u.failed = nil
		e.done()
		u.wake()
	}
}

// UpdateStatus runs whatever is due on the unit and then update-status, whose
// record it returns.
func (u *Unit) UpdateStatus() *Record {
	u.model.t.Helper()
	u.mustBeRunning()
	u.updateStatusDue = true
	for _, record := range u.Settle() {
		if record.Hook == "update-status" && record.Err == nil {
			return record
		}
	}
	u.model.t.Fatalf("%s is dying, and runs no update-status", u)
	return nil
}

// Replay runs the hook of an earlier record again, out of turn.
func (u *Unit) Replay(earlier *Record) *Record {
	u.model.t.Helper()
	u.mustBeRunning()
	return u.model.publish(u.execute(earlier.event))
}

// Run runs an action, ahead of all hooks but relation-created, leadership and
// secret hooks. The record's Failure says why it failed or was refused.
func (u *Unit) Run(action string, params Params) *Record {
	u.model.t.Helper()
	u.mustBeRunning()
	u.model.drain(func() *Record {
		if u.failed != nil || u.installed && u.nextUrgent() == nil {
			return nil
		}
		return u.Step()
	})
	params, err := u.checkParams(action, params)
	if err != nil {
		return &Record{Unit: u, Action: action, Failure: err.Error()}
	}
	u.model.nextAction++
	record := u.execute(&event{action: action, params: params})
	if record.Err != nil && record.Failure == "" {
		record.Failure = record.Err.Error()
	}
	return u.model.publish(record)
}

func (u *Unit) checkParams(action string, params Params) (Params, error) {
	spec, ok := u.charm.Actions.ActionSpecs[action]
	if !ok {
		return nil, errors.Errorf("action %q not defined on unit %q", action, u.Name)
	}
	given := Params{}
	maps.Copy(given, params)
	if err := spec.ValidateParams(given); err != nil {
		return nil, err
	}
	return spec.InsertDefaults(given)
}

// Exec is juju exec -u UNIT hooks/NAME. It jumps the queue, sets no
// JUJU_HOOK_NAME, and commits even when the command fails.
func (u *Unit) Exec(hook string) *Record {
	u.model.t.Helper()
	u.mustBeRunning()
	return u.model.publish(u.execute(&event{hook: hook, exec: true}))
}

// ExecFunc is Exec for any code that uses the hook tools.
func (u *Unit) ExecFunc(code Dispatch) *Record {
	u.model.t.Helper()
	u.mustBeRunning()
	return u.model.publish(u.execute(&event{exec: true, code: code}))
}

func (u *Unit) mustBeRunning() {
	u.model.t.Helper()
	if u.paused || u.gone {
		u.model.t.Fatalf("the agent of %s is not running", u)
	}
}

// execute runs the code for e and commits what it held back.
func (u *Unit) execute(e *event) *Record {
	c := newContext(u, e)
	led := u.IsLeader()
	code := e.code
	if code == nil {
		code = u.charm.Dispatch
	}
	record := c.Record
	record.Err = c.dispatch(code)
	if record.Err == nil || e.exec {
		if err := c.commit(); err != nil {
			record.Err = errors.Annotate(err, "committing requested changes failed")
		}
	}
	record.Disturbed = record.Disturbed || led != u.IsLeader()
	return record
}

func (m *Model) publish(record *Record) *Record {
	m.History = append(m.History, record)
	for _, observe := range m.observers {
		observe(record)
	}
	return record
}

func hostSubnet(address string) string {
	if strings.Contains(address, ":") {
		return address + "/128"
	}
	return address + "/32"
}
