package reactive

import (
	"reflect"
	"slices"

	"github.com/juju/errors"
)

// Results are an action's results, by key.
type Results map[string]string

// Action is something that an operator starts with `juju run`.
type Action struct {
	Name string
	// Params is the struct that the action's parameters are decoded into.
	Params reflect.Type

	run      func(*Unit) (Results, error)
	revealed []string
}

// Revealing returns the action with these results left unmasked.
func (a Action) Revealing(results ...string) Action {
	a.revealed = results
	return a
}

// NewAction declares an action whose parameters are the json-tagged fields of
// P. It fails with the error of the first condition that is not met.
//
// Juju commits what a failed action wrote, so an action checks its input
// before it writes.
func NewAction[P any](name string, run func(*Unit, P) (Results, error), when ...Condition) Action {
	return Action{
		Name:   name,
		Params: reflect.TypeFor[P](),
		run: func(u *Unit) (Results, error) {
			if err := All(when...)(u); err != nil {
				return nil, err
			}
			var params P
			if err := u.Juju.ActionParams(&params); err != nil {
				return nil, errors.Annotate(err, "cannot read the parameters")
			}
			return run(u, params)
		},
	}
}

// finish hands the action's results, or its failure, to Juju. It returns only
// the error of a failed hook tool.
func (a Action) finish(u *Unit, results Results, failure error) error {
	if Fatal(failure) {
		return errors.Annotate(failure, a.Name)
	}
	for key, text := range results {
		if !slices.Contains(a.revealed, key) {
			results[key] = u.masked(text)
		}
	}
	if len(results) > 0 {
		if err := u.Juju.ActionSet(results); err != nil {
			return errors.Annotate(err, a.Name)
		}
	}
	if failure != nil {
		return errors.Annotate(u.Juju.ActionFail(u.masked(failure.Error())), a.Name)
	}
	return nil
}
