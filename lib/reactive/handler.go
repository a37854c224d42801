package reactive

import (
	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
)

// Condition returns nil when it is met. Otherwise it returns Skip, or an error
// that tells the operator what is missing.
type Condition func(*Unit) error

// Handler is one step of a hook.
type Handler struct {
	Name string
	When []Condition
	Run  func(*Unit) error
}

// Dispatch runs, in order, each handler whose conditions are met. An unmet
// condition or a handler's error goes to the status, and the later handlers
// still run. Only a failed hook tool stops the list, and is returned.
func Dispatch(u *Unit, handlers ...Handler) error {
	for _, h := range handlers {
		err := check(u, h.When)
		if err == nil {
			err = h.Run(u)
		}
		if Fatal(err) {
			return errors.Annotate(err, h.Name)
		}
		u.Report(err)
	}
	return nil
}

// Fatal reports whether err comes from a failed hook tool. The hook must then
// fail, so that Juju discards its writes and runs it again.
func Fatal(err error) bool {
	return errors.HasType[*hooktool.ToolError](err)
}

func check(u *Unit, conditions []Condition) error {
	for _, met := range conditions {
		if err := met(u); err != nil {
			return err
		}
	}
	return nil
}
