package model

import (
	"github.com/muster-charm/muster/lib/proxy"
	"github.com/muster-charm/muster/lib/reactive"
)

// Proxy gives the model's proxy settings. Juju runs no hook when they change.
func Proxy(u *reactive.Unit) (proxy.Settings, error) {
	if err := u.Env.Proxy.Check(); err != nil {
		return proxy.Settings{}, reactive.Blocked("%v", err)
	}
	return u.Env.Proxy, nil
}
