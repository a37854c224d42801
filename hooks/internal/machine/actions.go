package machine

import (
	"fmt"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/words"
)

type restartParams struct {
	Retry bool `json:"retry"`
}

// restart takes no turn: it changes no configuration, and the operator may need
// it while a roll is stuck.
func (f Feature) restart(u *reactive.Unit, p restartParams) (reactive.Results, error) {
	if p.Retry {
		return retry(u)
	}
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
	if err := f.Announce(u, false); err != nil {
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
			_, err = awaitAPIServer(u, manager, release, startPatience)
			err = errors.Annotate(err, "cannot bring up the API server")
			if err == nil {
				err = f.Announce(u, true)
			}
		}
		if err != nil {
			return results, err
		}
		results[step.key] = "restarted"
	}
	return results, nil
}

// retry forgets the changes that this unit has undone, so that it tries them again.
func retry(u *reactive.Unit) (reactive.Results, error) {
	var names []service.Name
	for _, name := range service.Daemons() {
		past := historyOf(name).Get(u.Host)
		if !past.Refused.Sure && !past.Undone.Sure {
			continue
		}
		names, past.Refused, past.Undone = append(names, name), setback{}, setback{}
		if err := historyOf(name).Save(u.Host, past); err != nil {
			return nil, err
		}
	}
	if len(names) == 0 {
		return nil, errors.Errorf("cannot retry: %s has undone no change: run this on the unit that juju status names", u.Env.Unit)
	}
	result := fmt.Sprintf("%s tries the change to %s again on its turn: follow it with juju status", u.Env.Unit, words.List(names, words.InResult))
	return reactive.Results{"result": result}, u.RunPhases(phase.Services)
}

type upgradeParams struct {
	Force bool `json:"force"`
}

func upgrade(u *reactive.Unit, p upgradeParams) (reactive.Results, error) {
	target, err := upgradeTarget(u, p.Force)
	if err != nil {
		return nil, err
	}
	if err := approvedUpgrade.Save(u.Host, target); err != nil {
		return nil, err
	}
	// Asking for the turn wakes the leader, whose answer wakes this unit.
	if err := u.RunPhases(phase.Services); err != nil {
		return nil, err
	}
	if past := historyOf(service.APIServer).Get(u.Host); !approvedUpgrade.Exists(u.Host) && past.Undone.Sure {
		return nil, errors.Errorf("cannot upgrade to %s: the API server went back, since %s", target, past.Undone.Cause)
	}
	result := fmt.Sprintf("upgraded to %s", target)
	if approvedUpgrade.Exists(u.Host) {
		result = fmt.Sprintf("%s upgrades to %s on its turn to restart: follow it with juju status", u.Env.Unit, target)
	}
	return reactive.Results{"result": result}, nil
}

// upgradeTarget returns what there is to approve: the channel, or the version of
// a resource that planRelease holds back.
func upgradeTarget(u *reactive.Unit, force bool) (target string, err error) {
	err = reactive.With2(model.Options, Services, func(u *reactive.Unit, o options.Cluster, manager *service.Manager) error {
		plan, err := offeredRelease(u, manager, string(o.Channel))
		if err != nil {
			return err
		}
		target = plan.target()
		switch unsupported, err := plan.unsupportedMove(u, manager); {
		case err != nil:
			return err
		case unsupported != "" && !force:
			return errors.Annotate(plan.objection(u.Env.Unit, unsupported), "cannot upgrade")
		case plan.Installed.IsZero() && !force:
			return errors.New("cannot upgrade a unit that has yet to start: see juju status, or insist with force=true")
		case unsupported == "" && plan.Wanted.Channel == "" && !plan.Installed.IsZero():
			return reactive.Blocked("cannot upgrade the snaps: Kubernetes %s runs from the %s resource: %s",
				target, kubernetesResource, attachCommand(u, kubernetesResource))
		}
		return nil
	})(u)
	return target, err
}
