package machine

import (
	"regexp"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

// change is one service as it should be, beside how it is and how it has been.
type change struct {
	name    service.Name
	manager *service.Manager
	// release moves the unit's binaries only in the API server's change.
	release releasePlan
	past    history

	next configuration
	// attempt is what to remember if next fails.
	attempt setback
	// held says why next is the last good configuration, in place of a newer one.
	held error
	// due is true if the service has to be started or restarted.
	due bool
	// down is true if it serves nobody, so that a restart costs nothing.
	down bool
}

// specifier makes a service's Spec.
type specifier func(component.Cluster) (service.Spec, error)

// fitter adds to a Spec what must be up to date even when the service goes back.
// With an error it returns the Spec as it was.
type fitter func(*reactive.Unit, service.Spec) (service.Spec, error)

func asItIs(_ *reactive.Unit, spec service.Spec) (service.Spec, error) { return spec, nil }

// planChange decides what a service is to run: what the options and relations
// ask for, less whatever is known not to start.
func planChange(u *reactive.Unit, name service.Name, release releasePlan, shared component.Cluster, fit fitter, specify specifier) (*change, error) {
	c := &change{name: name, release: release, past: historyOf(name).Get(u.Host)}
	raw, err := model.RawOptions(u)
	if err != nil {
		return nil, err
	}
	if c.manager, err = Services(u); err != nil {
		return nil, err
	}
	if good := c.past.Good; good != nil {
		good.Spec, good.unfit = fit(u, good.Spec)
	}
	configure := func(raw options.Raw) (next configuration, err error) {
		if shared.Options, err = options.ParseCluster(raw); err != nil {
			return next, err
		}
		spec, err := specify(shared)
		if err != nil {
			return next, err
		}
		next = configuration{Release: release.Wanted, Options: raw.Only(optionsOf[name]...)}
		next.Spec, next.unfit = fit(u, spec)
		return next, reactive.FatalOnly(next.unfit)
	}
	if c.next, err = configure(raw); err != nil {
		return nil, err
	}
	if c.failsWithLease() {
		earlier, err := configure(raw.With(c.past.Earlier))
		if err != nil {
			return nil, err
		}
		c.past.Good, c.past.Earlier = &earlier, nil
	}
	if err := c.weighOptions(u, func(good options.Kept) (configuration, error) { return configure(raw.With(good)) }); err != nil {
		return nil, err
	}
	if c.next.unfit != nil {
		return nil, c.next.unfit
	}
	if len(c.attempt.Options) == 0 {
		c.weighTheRest(u)
	}
	c.due = c.release.movesSnaps() || !c.manager.Current(c.next.Release, c.next.Spec)
	c.down = !c.manager.Running(name)
	if c.due && len(c.attempt.Options) == 0 {
		if err := c.vet(); err != nil {
			return nil, err
		}
	}
	return c, c.save(u)
}

var controllersFail = regexp.MustCompile(`Error (starting|building) controllers`)

// failsWithLease reports whether a controller manager that passed its trial on
// standby has since got the lease, and exited.
func (c *change) failsWithLease() bool {
	return c.past.Earlier != nil && !c.manager.Running(c.name) && controllersFail.MatchString(c.manager.Complaint(c.next.Release, c.name))
}

// weighOptions puts the last good options in place of new ones that are not to
// be tried. All else, such as a renewed certificate, still takes effect.
func (c *change) weighOptions(u *reactive.Unit, configure func(options.Kept) (configuration, error)) error {
	known, err := sharedFindings(u)
	if err != nil {
		return err
	}
	good := known.Good[c.name]
	if c.past.Good != nil {
		good = c.past.Good.Options
	}
	changed := c.next.Options.ChangedFrom(good)
	if len(changed) == 0 {
		c.past.Refused = setback{}
		return nil
	}
	fallback, err := configure(good)
	if err != nil {
		return err
	}
	// Another version of Kubernetes, or a mended file, may make the same options good.
	attempt := setback{
		Key:     digestOf(c.next.Options, c.release.Installed, component.NamedFiles(c.next.Spec)),
		Options: changed, Values: digestOf(c.next.Options),
	}
	if c.past.Good != nil && digestOf(fallback) != digestOf(c.past.Good) {
		attempt.Beside = digestOf(fallback)
	}
	if last := c.past.Refused; last.Key != attempt.Key || last.Beside != "" && last.Beside != digestOf(fallback) {
		c.past.Refused = setback{}
	}
	if objection := c.objection(u, known); objection != nil {
		u.Report(objection)
		c.next = fallback
	} else {
		c.attempt = attempt
	}
	return nil
}

// objection says why the new options are not to be tried now, if they are not.
func (c *change) objection(u *reactive.Unit, known findings) error {
	if c.next.unfit != nil {
		return c.next.unfit
	}
	if own := c.past.Refused; own.Sure || own.Key != "" && c.ready(u) != nil {
		return own.status(c.name, u.Env.Unit)
	}
	for _, other := range known.Refusals {
		if other.Unit != u.Env.Unit && other.Service == c.name && other.Values == digestOf(c.next.Options) {
			return other.status()
		}
	}
	if err := c.vet(); err != nil {
		return err
	}
	if c.name != service.APIServer && c.manager.Running(c.name) && apiServerReady(u) != nil {
		return reactive.Waiting("waiting for the API server before changing the options of %s", c.name)
	}
	if c.past.Good == nil && c.past.Stuck.Key == "" && !c.manager.Configured(c.name) {
		return reactive.Waiting("starting %s with the options that the other units run", c.name)
	}
	return nil
}

// weighTheRest stays with the last good configuration after any other change was
// undone. When that stops working too, the change may be the cure.
func (c *change) weighTheRest(u *reactive.Unit) {
	c.attempt = setback{Key: digestOf(c.next)}
	switch undone := c.past.Undone; {
	case undone.Key != c.attempt.Key || c.past.Good == nil || c.past.Good.unfit != nil:
		c.past.Undone = setback{}
	case undone.Sure && c.ready(u) == nil:
		c.next, c.held = *c.past.Good, undone.status(c.name, u.Env.Unit)
		c.release.Wanted, c.release.Upgrade = c.release.Installed, false
	}
}

// vet has the binary parse the operator's flags. A snap that is about to be
// replaced cannot speak for its successor.
func (c *change) vet() error {
	if c.release.movesSnaps() {
		return nil
	}
	if err := c.manager.Vet(c.next.Release, c.next.Spec); err != nil {
		return &options.Error{Option: optionsOf[c.name][0], Cause: err}
	}
	return nil
}

// save writes the history, of which there is none before the first start.
func (c *change) save(u *reactive.Unit) error {
	if c.past.Good == nil && c.past.Stuck.Key == "" {
		return nil
	}
	return historyOf(c.name).Save(u.Host, c.past)
}
