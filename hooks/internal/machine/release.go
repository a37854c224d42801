package machine

import (
	"cmp"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/state"
)

var (
	// approvedUpgrade holds the channel, or the resource's version, that the
	// upgrade action approved, until it is installed.
	approvedUpgrade = state.Named[string]("upgrade")
	// toldVersion holds the version that Juju was last told.
	toldVersion = state.Named[string]("version")
)

// releasePlan says which binaries the unit is to run.
type releasePlan struct {
	Installed, Wanted service.Release
	// Upgrade is the operator's approval. It also asks for a channel's newest snaps.
	Upgrade bool
}

// movesSnaps reports whether carrying out the plan has snapd restart the services.
func (p releasePlan) movesSnaps() bool {
	return p.Wanted.Channel != "" && (p.Upgrade || !p.Wanted.Equal(p.Installed))
}

// target names the wanted release as the upgrade action does.
func (p releasePlan) target() string { return cmp.Or(p.Wanted.Channel, p.Wanted.Version) }

// offeredRelease prefers the resource to the snaps.
func offeredRelease(u *reactive.Unit, manager *service.Manager, channel string) (plan releasePlan, err error) {
	if plan.Wanted, err = Attached(u); err != nil {
		return plan, err
	}
	if plan.Wanted.IsZero() {
		plan.Wanted = service.Release{Channel: channel}
	}
	plan.Installed, err = manager.Installed()
	return plan, err
}

// planRelease reports a move that has to be approved, and stays where it is until then.
func planRelease(u *reactive.Unit, channel string) (plan releasePlan, err error) {
	manager, err := Services(u)
	if err != nil {
		return plan, err
	}
	if plan, err = offeredRelease(u, manager, channel); err != nil {
		return plan, err
	}
	if plan.Upgrade = approvedUpgrade.Get(u.Host) == plan.target(); plan.Upgrade {
		return plan, nil
	}
	// An approval of something else must not wait for that to be offered again.
	if err := approvedUpgrade.Clear(u.Host); err != nil {
		return plan, err
	}
	if plan.Installed.IsZero() {
		plan.Wanted, err = firstRelease(u, plan.Wanted)
		return plan, err
	}
	unsupported, err := plan.unsupportedMove(u, manager)
	if err != nil {
		return plan, err
	}
	if objection := plan.objection(u.Env.Unit, unsupported); objection != nil {
		if service.TooOld(plan.Installed.Minor()) {
			return plan, objection // It would exit on Muster's flags.
		}
		u.Report(objection)
		plan.Wanted = plan.Installed
	}
	return plan, nil
}

// objection says why the plan needs the upgrade action, if it does.
func (p releasePlan) objection(unit, unsupported string) error {
	subject := "channel " + p.Wanted.Channel
	if p.Wanted.Channel == "" {
		subject = "the " + kubernetesResource + " resource"
	}
	switch {
	case unsupported != "":
		return reactive.Blocked("%s %s, or insist: juju run %s upgrade force=true", subject, unsupported, unit)
	case p.Wanted.Channel != "" && p.Installed.Minor() != p.Wanted.Minor():
		return reactive.Blocked("%s needs an upgrade from %s: juju run %s upgrade", subject, p.Installed.Minor(), unit)
	}
	return nil
}

// carryOut installs the wanted release, unless that has been done.
func (p releasePlan) carryOut(h *host.Host, manager *service.Manager) error {
	if manager.Recorded() && p.Wanted.Equal(p.Installed) && !p.Upgrade {
		return nil
	}
	if err := manager.Install(p.Wanted, p.Upgrade); err != nil {
		return err
	}
	return cmp.Or(approvedUpgrade.Clear(h), toldVersion.Clear(h))
}

var running reactive.Result[service.Release]

// Running gives the binaries of an API server that Muster has started. The other
// services follow it, so none is ever newer than the API server, and none
// changes its token before the API server knows Muster's.
func Running(u *reactive.Unit) (service.Release, error) { return running.Of(u) }

func findRunningRelease(u *reactive.Unit, manager *service.Manager) error {
	if !manager.Configured(service.APIServer) {
		return reactive.Skip
	}
	release, err := manager.Installed()
	if err != nil || release.IsZero() {
		return cmp.Or(err, error(reactive.Skip))
	}
	running.Set(u, release)
	return nil
}

// pruneBinaries also keeps those that a service may have to go back to.
func pruneBinaries(u *reactive.Unit, inUse, tarball service.Release) error {
	keep := []service.Release{inUse, tarball}
	for _, name := range service.Daemons() {
		if good := historyOf(name).Get(u.Host).Good; good != nil {
			keep = append(keep, good.Release)
		}
	}
	return service.Prune(u.Host, keep...)
}

// publishVersion looks again at update-status, since snaps refresh by themselves.
func publishVersion(u *reactive.Unit, release service.Release, manager *service.Manager) error {
	told := toldVersion.Get(u.Host)
	if told != "" && u.Env.Hook != "update-status" {
		return nil
	}
	version, err := manager.Version(release)
	if err != nil || version == told {
		return err
	}
	if err := u.Juju.SetApplicationVersion(version); err != nil {
		return err
	}
	return toldVersion.Save(u.Host, version)
}
