package model

import (
	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
)

// RawOptions are the options as the operator wrote them.
var RawOptions = reactive.Fact(func(u *reactive.Unit) (options.Raw, error) {
	var raw options.Raw
	err := u.Juju.Config(&raw)
	return raw, errors.Annotate(err, "cannot read the options")
})

// Options are the options of Kubernetes itself. While one is invalid, no
// handler that needs them runs, so the services stay as they are.
var Options = reactive.Fact(func(u *reactive.Unit) (options.Cluster, error) {
	raw, err := RawOptions(u)
	if err != nil {
		return options.Cluster{}, err
	}
	return options.ParseCluster(raw)
})
