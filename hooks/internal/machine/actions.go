package machine

import (
	"fmt"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

// restart takes no turn: it changes no configuration, and the operator may need
// it while a roll is stuck.
func restart(u *reactive.Unit, _ struct{}) (reactive.Results, error) {
	release, err := Running(u)
	if errors.Is(err, reactive.Skip) {
		return nil, errors.New("cannot restart services that Muster has yet to start: see juju status")
	} else if err != nil {
		return nil, err
	}
	manager, err := Services(u)
	if err != nil {
		return nil, err
	}
	results := reactive.Results{}
	for _, step := range []struct {
		name service.Name
		key  string
	}{
		{service.APIServer, "api-server.status"},
		{service.ControllerManager, "controller-manager.status"},
		{service.Scheduler, "kube-scheduler.status"},
	} {
		err := manager.Restart(release, step.name)
		if err == nil && step.name == service.APIServer {
			err = errors.Annotate(awaitAPIServer(u, manager), "cannot bring up the API server")
		}
		if err != nil {
			return results, err
		}
		results[step.key] = "restarted"
	}
	return results, nil
}

func upgrade(u *reactive.Unit, _ struct{}) (reactive.Results, error) {
	target, err := upgradeTarget(u)
	if err != nil {
		return nil, err
	}
	if err := approvedUpgrade.Save(u.Host, target); err != nil {
		return nil, err
	}
	// Asking for the turn wakes the leader, whose answer wakes this unit.
	for _, step := range []*reactive.Result[struct{}]{&apiServerTried, &turnGiven} {
		if _, err := step.Of(u); reactive.Fatal(err) {
			return nil, err
		}
	}
	result := fmt.Sprintf("upgraded to %s", target)
	if approvedUpgrade.Exists(u.Host) {
		result = fmt.Sprintf("%s upgrades to %s on its turn to restart: follow it with juju status", u.Env.Unit, target)
	}
	return reactive.Results{"result": result}, nil
}

// upgradeTarget returns what there is to approve: the channel, or the version of
// a resource that planRelease holds back.
func upgradeTarget(u *reactive.Unit) (target string, err error) {
	err = reactive.With3(model.Options, Attached, Services, func(u *reactive.Unit, o options.Cluster, tarball service.Release, manager *service.Manager) error {
		if tarball.IsZero() {
			target = string(o.Channel)
			return nil
		}
		target = tarball.Version
		installed, err := manager.Installed()
		if err != nil || tarball.SkipsFrom(installed) {
			return err
		}
		return reactive.Blocked("cannot upgrade the snaps: Kubernetes %s runs from the %s resource: %s",
			tarball.Version, kubernetesResource, attachCommand(u, kubernetesResource))
	})(u)
	return target, err
}
