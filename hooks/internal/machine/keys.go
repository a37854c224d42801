package machine

import (
	"cmp"

	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

// serverIsCurrent says that the API server is ready with all that this hook planned for it.
var serverIsCurrent reactive.Result[bool]

// neighbourRuns says that a service has been started with the files that are now on disk.
var neighbourRuns = map[service.Name]*reactive.Result[bool]{
	service.ControllerManager: {}, service.Scheduler: {}, service.Kubelet: {}, service.Proxy: {},
}

// ServerHasKeys is met once this unit's API server runs with the keys of this hook's ledger.
func ServerHasKeys(u *reactive.Unit) error {
	return hasKeys(u, service.APIServer, serverIsCurrent.Of)
}

// ControllersHaveKeys is met once the controller manager signs with the API server's key.
func ControllersHaveKeys(u *reactive.Unit) error {
	return hasKeys(u, service.ControllerManager, neighbourRuns[service.ControllerManager].Of)
}

// HasServer says that this unit has run an API server.
func HasServer(u *reactive.Unit) (bool, error) {
	return historyOf(service.APIServer).Exists(u.Host), nil
}

// hasKeys is also met for a service that has never run: it will start with the keys of the day.
func hasKeys(u *reactive.Unit, name service.Name, isCurrent reactive.Input[bool]) error {
	current, err := isCurrent(u)
	if current || reactive.Fatal(err) {
		return err
	}
	manager, err := Services(u)
	if err == nil && !manager.Configured(name) && !manager.Running(name) {
		return nil
	}
	return cmp.Or(err, reactive.Waiting("waiting for %s to restart", title(name)))
}
