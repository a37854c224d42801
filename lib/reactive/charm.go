package reactive

import (
	"fmt"
	"slices"
	"sync"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
)

// Phase is a time slot of a hook.
type Phase string

// Schedule holds a feature's handlers for each phase, in their order.
type Schedule map[Phase][]Handler

// Feature is one subject of the charm.
type Feature interface {
	Handlers() Schedule
	Actions() []Action
}

// Charm is all that a charm does.
type Charm struct {
	// Features take their turns within each phase in this order.
	Features []Feature
	Phases   []Phase
	// Routine picks the hooks that come by the hundred. They skip each phase in
	// Footprints while its footprint is as it was when the phase last finished
	// its work, and keep what it said then in the status.
	Routine    func(hooktool.Env) bool
	Footprints map[Phase]Input[Footprint]
	// Mask, if set, takes secrets out of each status, log line, result and error.
	Mask func(*Unit, string) string
}

// Footprint is a digest of all that a phase depends on and a routine hook can
// bring news of. The empty footprint matches none.
type Footprint string

// Actions returns the actions of every feature.
func (c Charm) Actions() []Action {
	var actions []Action
	for _, f := range c.Features {
		actions = append(actions, f.Actions()...)
	}
	return actions
}

// Run runs the hook or action that the unit's environment names. It fails only
// when a hook tool does; all other trouble goes to the status or the action's result.
func (c Charm) Run(u *Unit) error {
	u.steps, u.mask = map[Phase][]*step{}, c.Mask
	for _, f := range c.Features {
		for phase, handlers := range f.Handlers() {
			for _, h := range handlers {
				u.steps[phase] = append(u.steps[phase], &step{Handler: h})
			}
		}
	}
	run := c.runHook
	if u.Env.Action != "" {
		run = c.runAction
	}
	err := run(u)
	if err != nil && u.commitAnyway {
		_, _ = fmt.Fprintln(u.Stdout, "done, but", u.masked(err.Error()))
		err = nil
	}
	if err != nil && len(u.log[hooktool.Info]) > 0 {
		u.Log(hooktool.Warning, "failed, so Juju discards the changes above to databags and the unit's state")
	}
	u.flushLog()
	if err != nil {
		if text := u.masked(err.Error()); text != err.Error() {
			return errors.New(text)
		}
		return err
	}
	for _, do := range u.finally {
		do()
	}
	return nil
}

func (c Charm) runHook(u *Unit) error {
	// The first phases need none, and so run even if it cannot be read.
	recall := sync.OnceValues(func() (memory, error) { return loadMemory(u) })
	after := memory{}
	var all notes
	for _, phase := range c.Phases {
		var err error
		after[phase], err = c.runPhase(u, phase, recall)
		all.add(after[phase].Notes)
		if errors.Is(err, errGateShut) {
			break
		} else if err != nil {
			return err
		}
	}
	before, err := recall()
	if err != nil {
		return err
	}
	all.add(notes{Warnings: noticeTexts(u)})
	u.logNewTrouble(c.Phases, before)
	if err := u.Juju.SetStatus(all.status()); err != nil {
		return errors.Annotate(err, "cannot set the status")
	}
	return after.save(u)
}

func (c Charm) runPhase(u *Unit, phase Phase, recall func() (memory, error)) (next phaseMemory, err error) {
	if footprintOf := c.Footprints[phase]; footprintOf != nil {
		if next.Footprint, err = footprintOf(u); Fatal(err) {
			return next, err
		}
		before, err := recall()
		if err != nil {
			return next, err
		}
		if last := before[phase]; next.Footprint != "" && next.Footprint == last.Footprint && c.Routine(u.Env) {
			u.debug("phase %s is skipped, as nothing that it depends on has changed", phase)
			return last, nil
		}
	}
	err = u.RunPhases(phase)
	for _, s := range u.steps[phase] {
		next.Notes.add(s.notes)
	}
	if next.Notes.unfinished {
		next.Footprint = ""
	}
	return next, err
}

func (c Charm) runAction(u *Unit) error {
	actions := c.Actions()
	i := slices.IndexFunc(actions, func(a Action) bool { return a.Name == u.Env.Action })
	if i < 0 {
		return errors.NotFoundf("action %q", u.Env.Action)
	}
	for _, phase := range c.Phases {
		for _, s := range u.steps[phase] {
			if !s.Gate {
				continue
			}
			if err := s.run(u); err != nil {
				return actions[i].finish(u, nil, err)
			}
		}
	}
	results, err := actions[i].run(u)
	return actions[i].finish(u, results, err)
}
