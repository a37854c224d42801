package reactive

import (
	"reflect"

	"github.com/juju/errors"
)

// Results are an action's results, by key.
type Results map[string]string

// Action is something that an operator starts with `juju run`.
type Action struct {
	Name string
	// Params is the struct that the action's parameters are decoded into.
	Params reflect.Type

	when []Condition
	run  func(*Unit) (Results, error)
}

// NewAction declares an action whose parameters are the json-tagged fields of
// P. It fails with the error of the first condition that is not met.
func NewAction[P any](name string, run func(*Unit, P) (Results, error), when ...Condition) Action {
	return Action{
		Name:   name,
		Params: reflect.TypeFor[P](),
		when:   when,
		run: func(u *Unit) (Results, error) {
			var params P
			if err := u.Juju.ActionParams(&params); err != nil {
				return nil, errors.Annotate(err, "cannot read the parameters")
			}
			return run(u, params)
		},
	}
}

// Perform runs the action and hands its results, or its failure, to Juju. It
// returns only the error of a failed hook tool.
//
// Juju commits what a failed action wrote, so an action checks its input
// before it writes.
func (a Action) Perform(u *Unit) error {
	var results Results
	err := check(u, a.when)
	if err == nil {
		results, err = a.run(u)
	}
	if Fatal(err) {
		return errors.Annotate(err, a.Name)
	}
	if len(results) > 0 {
		if err := u.Juju.ActionSet(results); err != nil {
			return errors.Annotate(err, a.Name)
		}
	}
	if err != nil {
		return errors.Annotate(u.Juju.ActionFail(err.Error()), a.Name)
	}
	return nil
}
