package hooks

import (
	"io/fs"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
)

// api gives a client of this unit's own API server, with its admin token. It
// asks once whether the server is ready, and does not wait for it.
var api = reactive.NewFact(func(u *reactive.Unit) (*kube.Client, error) {
	tokens, err := ownTokens.Of(u)
	if err != nil {
		return nil, err
	}
	ca, err := u.Host.ReadFile(host.CACert)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, reactive.Waiting("waiting for the API server: it has no certificates yet")
	} else if err != nil {
		return nil, errors.Annotate(err, "cannot read the CA certificate")
	}
	client, err := kube.New(u.Host.LocalAPIServer(), ca, tokens[identity.Admin], u.APITransport)
	if err != nil {
		return nil, err
	}
	if err := client.Ready(u.Context()); err != nil {
		return nil, reactive.Waiting("waiting for the API server: %v", err)
	}
	return client, nil
})

// withAPI makes a handler's Run of a step that needs the API server. A server
// that fails part-way is waited for, like one that was never ready.
func withAPI(step func(*reactive.Unit, *kube.Client) error) func(*reactive.Unit) error {
	return func(u *reactive.Unit) error {
		client, err := api.Of(u)
		if err != nil {
			return err
		}
		return waitIfUnavailable(step(u, client))
	}
}

func waitIfUnavailable(err error) error {
	if errors.Is(err, kube.Unavailable) || errors.Is(err, errors.Unauthorized) {
		return reactive.Waiting("waiting for the API server: %v", errors.Cause(err))
	}
	return err
}

// ensureAll applies Muster's own objects, in order. Keep is as for kube.Client.Ensure.
func ensureAll(u *reactive.Unit, client *kube.Client, objects []kube.Object, keep func(kube.Object) bool) error {
	for _, object := range objects {
		if err := client.Ensure(u.Context(), object, keep); err != nil {
			return err
		}
	}
	return nil
}

var checkAPIServer = reactive.Handler{
	Name: "check-api-server",
	When: []reactive.Condition{notDying},
	Run:  api.Known,
}
