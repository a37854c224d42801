package model

import (
	"cmp"

	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/proxy"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/webhook"
)

// Proxy gives the model's proxy settings. Juju runs no hook when they change.
func Proxy(u *reactive.Unit) (proxy.Settings, error) {
	if err := u.Env.Proxy.Check(); err != nil {
		return proxy.Settings{}, reactive.Blocked("%v", err)
	}
	return u.Env.Proxy, nil
}

// ForwardRoute gives the content of the webhook's forward file: the option
// authn-webhook-endpoint and, in a model with a proxy, the way there.
func ForwardRoute(u *reactive.Unit, podCIDR string) (string, error) {
	o, err := Options(u)
	endpoint := o.AuthnWebhookEndpoint
	if err != nil || endpoint == "" {
		return "", err
	}
	settings, err := Proxy(u)
	if err != nil || settings.Environment() == nil {
		return endpoint, err
	}
	via := component.Cluster{Options: o, PodCIDR: podCIDR, ModelProxy: settings}.ProxyFor(endpoint).For(endpoint)
	return endpoint + "\n" + cmp.Or(via, webhook.Direct), nil
}
