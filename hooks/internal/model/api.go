package model

import (
	"io/fs"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/token"
)

// AdminClient returns a client of this unit's own API server, which logs in
// with an administrator's token. What it changes goes in the hook's log.
func AdminClient(u *reactive.Unit, admin token.Value) (*kube.Client, error) {
	ca, err := u.Host.ReadFile(host.CACert)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, reactive.Waiting("waiting for the API server: it has no certificates yet")
	} else if err != nil {
		return nil, errors.Annotate(err, "cannot read the CA certificate")
	}
	client, err := kube.New(u.Host.LocalAPIServer(), ca, admin, u.APITransport)
	if err != nil {
		return nil, err
	}
	client.OnChange, client.Memory = u.Changed, appliedObjects{u.Host}
	return client, nil
}

// UsingAPI wraps a handler's Run that calls the API server. A server that fails
// part-way is waited for, like one that was never ready.
func UsingAPI(run func(*reactive.Unit) error) func(*reactive.Unit) error {
	return func(u *reactive.Unit) error {
		err := run(u)
		if errors.Is(err, kube.Unavailable) || errors.Is(err, errors.Unauthorized) {
			u.Log(hooktool.Warning, err.Error()) // The status has only the cause, which many handlers share.
			return reactive.Waiting("waiting for the API server: %v", errors.Cause(err))
		}
		return err
	}
}
