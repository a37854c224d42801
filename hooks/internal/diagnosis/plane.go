package diagnosis

import (
	"slices"
	"strings"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/words"
)

func (f Feature) controlPlaneSteps(u *reactive.Unit) []step {
	on := func(check func(*reactive.Unit) error) func() error { return func() error { return check(u) } }
	return []step{
		{"services running", on(reactive.With(f.Services, servicesRun))},
		{"API server and etcd ready", on(f.apiIsReady)},
		{"certificates valid for 30 days", on(reactive.With(model.Expiring, noneExpires))},
		{"no unit lagging", on(reactive.With(ledger.Lagging, noneLags))},
		{"no rotation waiting", on(reactive.With(ledger.Open, noRotationWaits))},
		{"no token past its TTL", on(reactive.With(ledger.Open, noneIsOverdue))},
		f.keyStep(u),
	}
}

func servicesRun(u *reactive.Unit, manager *service.Manager) error {
	stopped := slices.DeleteFunc(service.Daemons(), manager.Running)
	if len(stopped) > 0 {
		return failure("not running: %s", "see juju status %s, and on that unit journalctl -u '*%s*' -n 30",
			words.List(stopped, words.InResult), u.Env.Unit, stopped[0])
	}
	return nil
}

func (f Feature) apiIsReady(u *reactive.Unit) error {
	switch _, err := f.API(u); {
	case err == nil || reactive.Fatal(err):
		return err
	case strings.Contains(err.Error(), "etcd"):
		return failure("%v", "see the status of the application on the etcd relation", err)
	default:
		return failure("%v", "see juju status %s, and on that unit journalctl -u '*%s*' -u muster-webhook -n 30", err, u.Env.Unit, service.APIServer)
	}
}

func noneExpires(_ *reactive.Unit, expiring []model.Expiry) error {
	if len(expiring) > 0 {
		return failure("%s", "%s", expiring[0].Cause, expiring[0].Cure)
	}
	return nil
}

func noneLags(_ *reactive.Unit, lagging []string) error {
	if len(lagging) > 0 {
		return failure("an old token file is served by %s", wakeCure, words.List(lagging, words.InResult), lagging[0])
	}
	return nil
}

func noRotationWaits(u *reactive.Unit, o ledger.Opened) error {
	var waiting []string
	for r := range o.Ledger.Records() {
		if r.Holder.Kind.Rotates() && (r.State == identity.Pending || r.State == identity.Retiring && r.Seen.IsZero()) {
			waiting = append(waiting, r.Holder.Name)
		}
	}
	if len(waiting) > 0 {
		return failure("new tokens are not yet in use by %s", "if that lasts, juju run %s diagnose unit=%s",
			words.List(slices.Compact(waiting), words.InResult), u.Env.Unit, waiting[0])
	}
	return nil
}

func noneIsOverdue(u *reactive.Unit, o ledger.Opened) error {
	var late []string
	var selector string
	for r := range ledger.Records(u, o.Ledger) {
		if state := r.StateAt(u.Now()); r.Holder.Kind.Expires() || state != identity.Overdue && state != identity.Expired {
			continue
		}
		late, selector = append(late, r.Holder.Name), "unit="+r.Holder.Name
		if node, _ := r.Holder.Node(); r.Holder.Kind == identity.Member {
			selector = "node=" + node
		}
	}
	if len(late) > 0 {
		return failure("no rotation has come in time for %s", "juju run %s diagnose %s", words.List(slices.Compact(late), words.InResult), u.Env.Unit, selector)
	}
	return nil
}
