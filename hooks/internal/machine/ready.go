package machine

import (
	"cmp"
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
	// startPatience is the longest that a hook waits for an API server that it
	// started. One that takes longer is looked at again in each later hook.
	startPatience = 3 * time.Minute
	// A change is undone sooner: on a lone unit, in time for the API to be back within a minute.
	lonePatience = 35 * time.Second
	peerPatience = 2 * time.Minute
	// slowFactor gives a change this many times as long as the last good start took, if that is more.
	slowFactor = 3

	// The other services count as ready once they have stayed up for a while. The
	// controller manager reads some of its flags only when it has its lease, after 15 seconds.
	watchTime           = 10 * time.Second
	controllerWatchTime = 25 * time.Second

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

// startError says why a service that was started did not become ready.
type startError struct{ error }

func (e startError) Unwrap() error { return e.error }

// ready asks once. The API server's neighbours cannot work without it.
func (c *change) ready(u *reactive.Unit) error {
	if !c.manager.Running(c.name) {
		return errors.New("it is not running")
	}
	return apiServerReady(u)
}

// patience returns how long the API server has to become ready with a change.
func (c *change) patience(u *reactive.Unit, canGoBack bool) (time.Duration, error) {
	if !canGoBack {
		return startPatience, nil
	}
	peers, err := model.JoinedPeers(u)
	least := lonePatience
	if len(peers) > 0 {
		least = peerPatience
	}
	return min(max(least, c.past.Took*slowFactor), startPatience), err
}

// await waits for a service that has just been started to be ready.
func (c *change) await(u *reactive.Unit, started configuration, patience time.Duration) (took time.Duration, err error) {
	if c.name == service.APIServer {
		return awaitAPIServer(u, c.manager, started.Release, patience)
	}
	watch := watchTime
	switch good := c.past.Good; {
	case len(c.attempt.Options) == 0 && (good == nil && len(started.Spec.Extra) == 0 || good != nil && good.Release.Equal(c.next.Release)):
		watch = 0 // Nothing of the operator's is new.
	case c.name == service.ControllerManager:
		watch = controllerWatchTime
	}
	run := c.manager.Invocation(c.name)
	for ; watch > 0 && run != "" && run == c.manager.Invocation(c.name); watch -= time.Second {
		u.Sleep(time.Second)
		if err := c.manager.Refresh(); err != nil {
			return 0, err
		}
	}
	return 0, hasExited(c.manager, started.Release, c.name, run)
}

// awaitAPIServer gives up early if the server exits.
func awaitAPIServer(u *reactive.Unit, manager *service.Manager, release service.Release, patience time.Duration) (took time.Duration, err error) {
	run, began := manager.Invocation(service.APIServer), u.Now()
	for tries := patience / readyInterval; ; tries-- {
		notReady := apiServerReady(u)
		if took = u.Now().Sub(began); notReady == nil {
			return took, nil
		}
		if err := cmp.Or(manager.Refresh(), hasExited(manager, release, service.APIServer, run)); err != nil {
			return took, err
		}
		if tries == 0 || took > patience {
			return took, startError{errors.WithType(errors.Annotatef(notReady, "it is not ready after %v", patience.Round(time.Second)), errors.Timeout)}
		}
		u.Sleep(readyInterval)
	}
}

// hasExited returns the service's own error if a run of it has ended.
func hasExited(manager *service.Manager, release service.Release, name service.Name, run string) error {
	if run != "" && run == manager.Invocation(name) {
		return nil
	}
	if complaint := manager.Complaint(release, name); complaint != "" {
		return startError{errors.Errorf("it exits after starting: %s", complaint)}
	}
	return startError{errors.New("it exits after starting")}
}
