package reactive

import (
	"fmt"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
)

// Condition returns nil when it is met. Otherwise it returns Skip, or an error
// that tells the operator what is missing.
type Condition func(*Unit) error

// All is met when each of the conditions is. It stops at the first that is not.
func All(conditions ...Condition) Condition {
	return func(u *Unit) error {
		for _, met := range conditions {
			if err := met(u); err != nil {
				return err
			}
		}
		return nil
	}
}

// Handler is one step of a hook. An unmet condition or an error goes to the
// status, and to whoever asks for its result. The other handlers still run.
type Handler struct {
	Name string
	// When may be nil.
	When Condition
	Run  func(*Unit) error
	// Gives is the result that Run sets, if any.
	Gives AnyResult
	// Gate says that no later handler, and no action, runs unless this one succeeds.
	Gate bool
}

// Fatal reports whether err comes from a failed hook tool. The hook must then
// fail, so that Juju discards its writes and runs it again.
func Fatal(err error) bool {
	return errors.HasType[*hooktool.ToolError](err)
}

// FatalOnly drops any other error, for a caller that can do without the value
// and leaves it to another handler to say why there is none.
func FatalOnly(err error) error {
	if Fatal(err) {
		return err
	}
	return nil
}

// step is a handler in one hook, where it runs at most once.
type step struct {
	Handler
	begun, ended bool
	err          error
	notes        notes
}

func (s *step) run(u *Unit) error {
	switch {
	case s.ended:
		return s.err
	case s.begun:
		panic(s.Name + " depends on its own result")
	}
	s.begun = true
	outer, outerNotes, start := u.handler, u.notes, time.Now()
	u.handler, u.notes = s.Name, &s.notes
	if s.When != nil {
		s.err = s.When(u)
	}
	if s.err == nil {
		s.err = s.Run(u)
	}
	u.Report(s.err)
	u.debug("%s took %v", s.Name, time.Since(start).Round(time.Microsecond))
	u.handler, u.notes, s.ended = outer, outerNotes, true
	return s.err
}

func (u *Unit) giver(result AnyResult) *step {
	for _, steps := range u.steps {
		for _, s := range steps {
			if s.Gives == result {
				return s
			}
		}
	}
	panic(fmt.Sprintf("no handler gives this %T", result))
}

// errGateShut says that a Gate has failed. Its notes say why.
const errGateShut = errors.ConstError("a gate is shut")

// RunPhases is for an action that has a hook's work to do. It runs the handlers
// of the phases that have yet to run, and fails only when a hook tool does.
func (u *Unit) RunPhases(phases ...Phase) error {
	for _, phase := range phases {
		for _, s := range u.steps[phase] {
			switch err := s.run(u); {
			case Fatal(err):
				return errors.Annotate(err, s.Name)
			case err != nil && s.Gate:
				return errGateShut
			}
		}
	}
	return nil
}
