// Package juju is a stand-in for a Juju 3.6 controller and its unit agents.
//
// Like the real agent, a unit keeps no queue of events: it compares what it
// last handled with the model's present state, and runs the first hook that is
// due. Nothing runs until a test says so, with Unit.Step or Model.Settle. The
// hook tools take the real arguments and refuse what the real ones refuse.
//
// A request that Juju would refuse, such as a relation between endpoints that
// do not match, stops the test through TB. A Model is not safe for concurrent use.
package juju

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
)

// TB is the part of testing.TB that a model needs. rapid.T has it too.
type TB interface {
	Helper()
	// Fatalf must not return.
	Fatalf(format string, args ...any)
}

// Options says what kind of model to make.
type Options struct {
	// Seed decides the order in which units and relations take turns.
	Seed uint64
	// Juju4 drops leader settings, raises the size limit of a secret, and
	// refuses a refresh that loses a peer relation.
	Juju4 bool
}

// Model is one Juju model, with its controller and agents.
type Model struct {
	Name, UUID string
	// History holds a record of every hook and action, oldest first.
	History []*Record
	// HookEnv holds further variables for every hook, such as the model's proxy
	// settings. As in Juju, a change to them runs no hook.
	HookEnv map[string]string

	t         TB
	juju4     bool
	random    *rand.Rand
	apps      map[string]*Application
	units     map[string]*Unit
	relations []*Relation
	secrets   map[string]*secret
	labels    map[labelKey]string
	observers []func(*Record)
	// awake holds the units that may have a hook due.
	awake []*Unit

	nextRelation, nextMachine, nextAction int
}

// NewModel returns an empty model.
func NewModel(t TB, options Options) *Model {
	m := &Model{
		Name:    "k8s",
		t:       t,
		juju4:   options.Juju4,
		random:  rand.New(rand.NewPCG(options.Seed, 0)),
		apps:    map[string]*Application{},
		units:   map[string]*Unit{},
		secrets: map[string]*secret{},
		labels:  map[labelKey]string{},
	}
	id := m.randomHex(16)
	m.UUID = strings.Join([]string{id[:8], id[8:12], id[12:16], id[16:20], id[20:]}, "-")
	return m
}

// Application returns the application with a name, or nil.
func (m *Model) Application(name string) *Application { return m.apps[name] }

// Unit returns the unit with a name, or nil once it is gone.
func (m *Model) Unit(name string) *Unit { return m.units[name] }

// AfterHook has observe called after each hook and action, once it is committed.
func (m *Model) AfterHook(observe func(*Record)) { m.observers = append(m.observers, observe) }

// Step runs one due hook on a unit picked by the seed. It returns nil when no
// running agent has anything to do. A hook that fails is retried by a later step.
func (m *Model) Step() *Record {
	for len(m.awake) > 0 {
		i := m.random.IntN(len(m.awake))
		u := m.awake[i]
		if record := u.Step(); record != nil {
			return record
		}
		last := len(m.awake) - 1
		m.awake[i], m.awake = m.awake[last], m.awake[:last]
		u.awake = false
	}
	return nil
}

// Settle steps until nothing is due, and returns what ran. It stops the test
// on a hook loop, and on a failed hook that the test did not disturb.
func (m *Model) Settle() []*Record {
	m.t.Helper()
	return m.drain(m.Step)
}

// UpdateStatus runs update-status on every running unit, each when it has
// nothing else due, and settles.
func (m *Model) UpdateStatus() []*Record {
	m.t.Helper()
	for _, app := range sortedValues(m.apps) {
		for _, u := range app.units {
			u.updateStatusDue = true
			u.wake()
		}
	}
	return m.Settle()
}

func (m *Model) drain(step func() *Record) []*Record {
	m.t.Helper()
	// Each unit and relation can cause a few hooks on any other unit.
	limit := 100 + 20*(len(m.units)+len(m.relations))
	runs := map[*Unit]int{}
	var records []*Record
	for record := step(); record != nil; record = step() {
		records = append(records, record)
		if record.Err != nil && !record.Disturbed {
			m.t.Fatalf("%s failed: %v\n%s", record, record.Err, record.LogText())
		}
		if runs[record.Unit]++; runs[record.Unit] > limit {
			m.t.Fatalf("hook loop: %s has run %d hooks; the last ones were:\n%s", record.Unit, limit, describeLast(records))
		}
	}
	return records
}

func describeLast(records []*Record) string {
	var text strings.Builder
	for _, record := range records[max(0, len(records)-12):] {
		fmt.Fprintf(&text, "  %s wrote %v\n", record, record.Writes)
	}
	return text.String()
}

func (m *Model) randomHex(bytes int) string {
	raw := make([]byte, bytes)
	for i := range raw {
		raw[i] = byte(m.random.UintN(256))
	}
	return hex.EncodeToString(raw)
}

func (m *Model) version() string {
	if m.juju4 {
		return "4.0.0"
	}
	return "3.6.8"
}
