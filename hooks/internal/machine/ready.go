package machine

import (
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

const (
	// startPatience is how long a hook waits for an API server that it started.
	// One that takes longer is looked at again in each later hook.
	startPatience = 3 * time.Minute
	readyInterval = 500 * time.Millisecond
)

var readyClient reactive.Result[*kube.Client]

// API is an administrator's client of this unit's own API server, if that was
// ready when the hook asked. The hook asks once, and does not wait.
func API(u *reactive.Unit) (*kube.Client, error) { return readyClient.Of(u) }

func ownClient(u *reactive.Unit) (*kube.Client, error) {
	own, err := ledger.OwnTokens(u)
	if err != nil {
		return nil, err
	}
	return model.AdminClient(u, own[identity.Admin])
}

func checkAPIServer(u *reactive.Unit, client *kube.Client) error {
	if err := client.Ready(u.Context()); err != nil {
		return reactive.Waiting("waiting for the API server: %v", err)
	}
	readyClient.Set(u, client)
	return nil
}

// apiServerReady asks the server afresh.
var apiServerReady = reactive.With(ownClient, func(u *reactive.Unit, client *kube.Client) error { return client.Ready(u.Context()) })

// awaitAPIServer waits for a server that has just been started to be ready, and
// gives up early if it exits.
func awaitAPIServer(u *reactive.Unit, manager *service.Manager) error {
	started, deadline := manager.Invocation(service.APIServer), u.Now().Add(startPatience)
	for tries := startPatience / readyInterval; ; tries-- {
		err := apiServerReady(u)
		if err == nil {
			return nil
		}
		if err := manager.Refresh(); err != nil {
			return err
		}
		if now := manager.Invocation(service.APIServer); now == "" || now != started {
			return errors.New("it exits after starting")
		}
		if tries == 0 || u.Now().After(deadline) {
			return errors.Annotatef(err, "it is not ready after %v", startPatience)
		}
		u.Sleep(readyInterval)
	}
}
