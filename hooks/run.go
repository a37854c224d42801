// Package hooks is the charm's behaviour: one ordered list of handlers that
// every hook runs, and the actions. Each file holds one subject.
package hooks

import (
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/reactive"
)

// Run runs the hook or action that the unit's environment names. It fails only
// when a hook tool does; all other trouble goes to the status or the action's result.
func Run(u *reactive.Unit) error {
	if err := run(u); err != nil {
		return err
	}
	return noteGrants(u)
}

func run(u *reactive.Unit) error {
	switch {
	case u.Env.Action != "":
		return perform(u)
	case u.Env.Hook == "stop" || u.Env.Hook == "remove":
		return runHandlers(u, removalHandlers)
	}
	if err := takeOverUnit(u); err != nil {
		return runHandlers(u, untilTakenOver(err))
	}
	return runHandlers(u, handlers)
}

func runHandlers(u *reactive.Unit, list []reactive.Handler) error {
	if err := reactive.Dispatch(u, list...); err != nil {
		return err
	}
	return errors.Annotate(u.Juju.SetStatus(u.Status()), "cannot set the status")
}

func perform(u *reactive.Unit) error {
	actions := Actions()
	i := slices.IndexFunc(actions, func(a reactive.Action) bool { return a.Name == u.Env.Action })
	if i < 0 {
		return errors.NotFoundf("action %q", u.Env.Action)
	}
	if err := takeOverUnit(u); reactive.Fatal(err) {
		return err
	} else if err != nil {
		return u.Juju.ActionFail(err.Error())
	}
	return actions[i].Perform(u)
}
