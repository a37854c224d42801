package machine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

// ending is what came of a change.
type ending int

const (
	// untouched: there was nothing to try.
	untouched ending = iota
	// succeeded: the service is ready with the change.
	succeeded
	// refused: it is ready without the change, which was one of options. Other units leave those alone.
	refused
	// postponed: it is ready without the change, which gets another try.
	postponed
	// failed: it is not ready, or only without a change that is none of the options'.
	failed
)

// carryOut makes the change, and undoes it if the service does not become ready.
// It also takes up a trial that a killed hook left unfinished.
func (c *change) carryOut(u *reactive.Unit) (ending, error) {
	id := digestOf(c.next)
	proven := c.past.Good != nil && digestOf(c.past.Good) == id
	if c.due || !proven && c.past.Stuck.Key != id {
		return c.try(u, !proven && c.canGoBack(u))
	}
	err := c.apply(u, c.next, c.release)
	switch {
	case c.held != nil:
		return failed, cmp.Or(err, c.held)
	case proven:
		return untouched, err
	case err != nil || c.ready(u) != nil:
		return failed, c.notUp(c.past.Stuck.Cause)
	}
	return succeeded, c.approve(u, c.past.Took)
}

// canGoBack reports whether the last good configuration is worth returning to.
// A service that is not ready with it now may need the change.
func (c *change) canGoBack(u *reactive.Unit) bool {
	switch {
	case c.past.Good == nil || c.past.Good.unfit != nil:
		return false
	case len(c.attempt.Options) > 0:
		return true
	case c.name != service.APIServer && c.next.Release.Channel != "" && c.past.Good.Release.Channel != "":
		return false // Its snap moves with the API server's.
	}
	return !c.due || c.past.Undone.Sure || c.ready(u) == nil
}

func (c *change) try(u *reactive.Unit, canGoBack bool) (ending, error) {
	patience, err := c.patience(u, canGoBack)
	if err != nil {
		return untouched, err
	}
	if err := c.apply(u, c.next, c.release); err != nil && c.due {
		return failed, err
	}
	took, cause := c.await(u, c.next, patience)
	switch {
	case cause == nil:
		return succeeded, c.approve(u, took)
	case !errors.HasType[startError](cause):
		return failed, cause
	case canGoBack:
		return c.goBack(u, cause, patience)
	}
	c.past.Stuck = setback{Key: digestOf(c.next), Cause: cause.Error()}
	return failed, cmp.Or(c.save(u), c.notUp(cause.Error()))
}

// goBack returns to the last good configuration, which also shows whether the
// change is to blame: in an outage of etcd, neither becomes ready.
func (c *change) goBack(u *reactive.Unit, cause error, patience time.Duration) (ending, error) {
	record, blame := &c.past.Undone, failed
	if len(c.attempt.Options) > 0 {
		record, blame = &c.past.Refused, refused
	}
	lostAPI := c.name != service.APIServer && apiServerReady(u) != nil
	triedBefore := record.Key == c.attempt.Key
	c.attempt.Cause, c.attempt.Sure = cause.Error(), record.Sure
	*record = c.attempt
	unsaved := c.save(u) // Nothing is to hold up the way back.

	good, back := *c.past.Good, releasePlan{Installed: c.release.Wanted, Wanted: c.release.Wanted}
	if c.name == service.APIServer {
		back.Wanted = good.Release
	}
	if err := cmp.Or(c.apply(u, good, back), unsaved); err != nil {
		return failed, err
	}
	if c.release.Upgrade { // Its approval stands until the upgrade itself is to blame.
		if err := approvedUpgrade.Save(u.Host, c.release.target()); err != nil {
			return failed, err
		}
	}
	took, err := c.await(u, good, startPatience)
	if err != nil {
		return failed, c.notUp(err.Error())
	}
	c.past.Took = took
	slow := errors.Is(cause, errors.Timeout) && took*slowFactor > patience
	if lostAPI || !triedBefore && (slow || c.lostEtcd(cause)) {
		return postponed, cmp.Or(c.save(u), reactive.Waiting("waiting to try a change to %s again: %v", c.name, cause))
	}
	record.Sure = true
	if c.release.Upgrade && blame == failed { // With no approval, the next hook sees no change to explain.
		u.Notice("undid the upgrade of %s, since %v", c.name, cause)
		err = approvedUpgrade.Clear(u.Host)
	}
	return blame, cmp.Or(err, c.save(u), record.status(c.name, u.Env.Unit))
}

// lostEtcd reports whether the API server failed to reach etcd, in the same way as before.
func (c *change) lostEtcd(cause error) bool {
	etcdArgs := func(spec service.Spec) []string {
		return slices.DeleteFunc(spec.Args(), func(arg string) bool { return !strings.HasPrefix(arg, "--etcd-") })
	}
	symptom := strings.Contains(cause.Error(), "its check etcd") || strings.Contains(cause.Error(), "context deadline exceeded")
	return c.name == service.APIServer && symptom && slices.Equal(etcdArgs(c.next.Spec), etcdArgs(c.past.Good.Spec))
}

func (c *change) apply(u *reactive.Unit, to configuration, release releasePlan) error {
	if c.name == service.APIServer {
		if err := release.carryOut(u.Host, c.manager); err != nil {
			return err
		}
	}
	return c.manager.Ensure(to.Release, to.Spec)
}

func (c *change) approve(u *reactive.Unit, took time.Duration) error {
	if c.name == service.ControllerManager && c.past.Good != nil && len(c.attempt.Options) > 0 {
		c.past.Earlier = c.past.Good.Options
	}
	c.past.Good, c.past.Took, c.past.Stuck = &c.next, took, setback{}
	if c.held == nil {
		c.past.Undone = setback{}
	}
	if len(c.attempt.Options) > 0 {
		c.past.Refused = setback{}
	}
	return c.save(u)
}

// notUp returns the status of a service that is not ready. It may yet become so by itself.
func (c *change) notUp(cause string) error {
	return notUpError{c.name, c.next.Release.Unit(c.name), cause}
}

type notUpError struct {
	name        service.Name
	unit, cause string
}

func (e notUpError) Error() string {
	return "cannot bring up " + title(e.name) + ": " + e.cause + ": see journalctl -u " + e.unit
}

func title(name service.Name) string {
	if name == service.APIServer {
		return "the API server"
	}
	return string(name)
}
