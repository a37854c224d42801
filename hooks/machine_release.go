package hooks

import (
	"cmp"
	"fmt"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/stock"
)

const (
	// upgradeFile holds the channel, or the resource's version, that the upgrade
	// action approved, until it is installed.
	upgradeFile = host.StateDir + "/upgrade"
	// versionFile holds the version that Juju was last told.
	versionFile = host.StateDir + "/version"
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

// planRelease prefers the resource to the snaps. It reports a move that has to
// be approved, and stays where it is until then.
func planRelease(u *reactive.Unit, manager *service.Manager, channel string) (plan releasePlan, err error) {
	if plan.Wanted, err = attachedKubernetes.Of(u); err != nil {
		return plan, err
	}
	if plan.Installed, err = manager.Installed(); err != nil {
		return plan, err
	}
	if plan.Wanted.IsZero() {
		plan.Wanted = service.Release{Channel: channel}
	}
	approved, _ := u.Host.ReadFile(upgradeFile) // No file approves nothing.
	if plan.Upgrade = string(approved) == cmp.Or(plan.Wanted.Channel, plan.Wanted.Version); plan.Upgrade {
		return plan, nil
	}
	// An approval of something else must not wait for that to be offered again.
	if _, err := u.Host.Remove(upgradeFile); err != nil {
		return plan, err
	}
	if objection := plan.objection(u.Env.Unit); objection != nil {
		if stock.TooOld(plan.Installed.Minor()) {
			return plan, objection // It would exit on Muster's flags.
		}
		u.Report(objection)
		plan.Wanted = plan.Installed
	}
	return plan, nil
}

// objection says why the plan needs the upgrade action, if it does.
func (p releasePlan) objection(unit string) error {
	from, to := p.Installed.Minor(), p.Wanted.Minor()
	switch {
	case p.Wanted.Channel != "" && !p.Installed.IsZero() && from != to:
		return reactive.Blocked("channel %s needs an upgrade from %s: juju run %s upgrade", p.Wanted.Channel, from, unit)
	case p.Wanted.SkipsFrom(p.Installed):
		return reactive.Blocked("the %s resource skips a minor version from %s to %s: attach each in turn, or insist: juju run %s upgrade",
			kubernetesResource, from, to, unit)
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
	return service.WriteFiles(h, service.File{Path: upgradeFile}, service.File{Path: versionFile})
}

// runningRelease gives the binaries of an API server that Muster has started.
// The other services follow it, so none is ever newer than the API server, and
// none leaves the stock charm's token before the API server knows Muster's.
// It is for the handlers after runAPIServer.
var runningRelease = reactive.NewFact(func(u *reactive.Unit) (service.Release, error) {
	manager, err := services.Of(u)
	if err != nil {
		return service.Release{}, err
	}
	if !manager.Configured(service.APIServer) {
		return service.Release{}, reactive.Skip
	}
	release, err := manager.Installed()
	if err == nil && release.IsZero() {
		err = reactive.Skip
	}
	return release, err
})

var pruneBinaries = reactive.Handler{
	Name: "prune-binaries",
	When: []reactive.Condition{notDying, runningRelease.Known, attachedKubernetes.Known},
	Run: func(u *reactive.Unit) error {
		running, _ := runningRelease.Of(u)
		attached, _ := attachedKubernetes.Of(u)
		return service.Prune(u.Host, running, attached)
	},
}

// publishVersion looks again at update-status, since snaps refresh by themselves.
var publishVersion = reactive.Handler{
	Name: "publish-version",
	When: []reactive.Condition{notDying, runningRelease.Known},
	Run: func(u *reactive.Unit) error {
		told, _ := u.Host.ReadFile(versionFile) // No file means never told.
		if len(told) > 0 && u.Env.Hook != "update-status" {
			return nil
		}
		manager, _ := services.Of(u)
		release, _ := runningRelease.Of(u)
		version, err := manager.Version(release)
		if err != nil || version == string(told) {
			return err
		}
		if err := u.Juju.SetApplicationVersion(version); err != nil {
			return err
		}
		return service.WriteFiles(u.Host, service.Private(versionFile, []byte(version)))
	},
}

var upgradeAction = reactive.NewAction("upgrade", func(u *reactive.Unit, _ struct{}) (reactive.Results, error) {
	target, err := upgradeTarget(u)
	if err != nil {
		return nil, err
	}
	if err := service.WriteFiles(u.Host, service.Private(upgradeFile, []byte(target))); err != nil {
		return nil, err
	}
	// Asking for the turn wakes the leader, whose grant wakes this unit.
	if err := reactive.Dispatch(u, runAPIServer, grantRestart); err != nil {
		return nil, err
	}
	result := fmt.Sprintf("upgraded to %s", target)
	if u.Host.Exists(upgradeFile) {
		result = fmt.Sprintf("%s upgrades to %s on its turn to restart: follow it with juju status", u.Env.Unit, target)
	}
	return reactive.Results{"result": result}, nil
}, clusterOptions.Known, attachedKubernetes.Known, services.Known)

// upgradeTarget returns what there is to approve: the channel, or the version of
// a resource that planRelease holds back.
func upgradeTarget(u *reactive.Unit) (string, error) {
	attached, _ := attachedKubernetes.Of(u)
	if attached.IsZero() {
		cluster, _ := clusterOptions.Of(u)
		return string(cluster.Channel), nil
	}
	manager, _ := services.Of(u)
	installed, err := manager.Installed()
	if err != nil || attached.SkipsFrom(installed) {
		return attached.Version, err
	}
	return "", reactive.Blocked("cannot upgrade the snaps: Kubernetes %s runs from the %s resource: %s",
		attached.Version, kubernetesResource, attachCommand(u, kubernetesResource))
}
