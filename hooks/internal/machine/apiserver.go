package machine

import (
	"cmp"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

// sharedInputs gives what every service's configuration is made from.
func (f Feature) sharedInputs(u *reactive.Unit) (component.Cluster, error) {
	c, err := reactive.Gather(u, func(g *reactive.Gathering) component.Cluster {
		return component.Cluster{
			Host:          u.Host,
			Options:       reactive.Get(g, model.Options),
			PodCIDR:       reactive.Get(g, f.Network).CIDR,
			ExternalCloud: reactive.Get(g, model.ExternalCloud),
			ModelProxy:    reactive.Get(g, model.Proxy),
		}
	})
	if err != nil {
		return c, err
	}
	l, err := ledger.Current(u)
	if err == nil {
		c.Name = l.ClusterName
	}
	return c, err
}

// apiServerInputs gives what only the API server needs. It has them only once
// the webhook serves this unit's tokens.
func (f Feature) apiServerInputs(u *reactive.Unit) (component.APIServer, error) {
	return reactive.Gather(u, func(g *reactive.Gathering) component.APIServer {
		server := component.APIServer{
			Keys:            reactive.Get(g, ledger.Keys),
			Certificates:    reactive.Get(g, f.Certificates),
			Etcd:            reactive.Get(g, f.Etcd),
			NeedsPrivileged: reactive.Get(g, f.Network).Privileged || reactive.Get(g, f.Runtime).Nvidia,
			WebhookCerts:    reactive.Get(g, webhookCert.Of).trusted(),
		}
		if l := reactive.Get(g, ledger.Served); l != nil {
			server.JoinedNodes = l.Joining.Begun()
		}
		if ips := reactive.Get(g, model.OwnAddresses).NodeIPs; len(ips) > 0 {
			server.AdvertiseAddress = ips[0]
		}
		return server
	})
}

func (f Feature) planAPIServer(u *reactive.Unit) (*change, error) {
	shared, err := f.sharedInputs(u)
	if err != nil {
		return nil, err
	}
	server, err := f.apiServerInputs(u)
	if err != nil {
		return nil, err
	}
	if err := reactive.All(reactive.Has(ledger.OwnTokens), f.MayRestart)(u); err != nil {
		return nil, err
	}
	release, err := planRelease(u, string(shared.Options.Channel))
	if err != nil {
		return nil, err
	}
	c, err := planChange(u, service.APIServer, release, shared, f.Encrypt, func(shared component.Cluster) (service.Spec, error) {
		spec, err := shared.APIServer(server)
		spec.Env = shared.APIServerEnvironment(server)
		return spec, err
	})
	if err != nil {
		return nil, err
	}
	webhook, err := webhookCert.Of(u)
	c.down = c.down || component.PinsAnotherWebhook(u.Host, webhook.served)
	return c, err
}

// runAPIServer changes a running server only on this unit's turn, and keeps the
// turn until the change is known to be good, or the other units know to leave it alone.
func (f Feature) runAPIServer(u *reactive.Unit, c *change, turn *restartTurn) error {
	usingTurn := c.due && turn.given()
	if turn.failed() && !usingTurn && !c.down && c.held == nil && apiServerReady(u) == nil {
		if err := turn.finish(u); err != nil {
			return err
		}
	}
	if c.due && !c.down && !turn.given() && !turn.failed() {
		return turn.await(u, c.name)
	}

	if c.due {
		if err := f.Announce(u, false); err != nil {
			return err
		}
	}
	ended, err := c.carryOut(u)
	if c.due && (ended == succeeded || ended == refused || ended == postponed) {
		err = cmp.Or(f.Announce(u, true), err)
	}
	notUp, isNotUp := errors.AsType[notUpError](err)
	switch {
	case isNotUp:
		return cmp.Or(turn.ask(u, notUp.cause), err)
	case ended == failed:
		err = turn.stall(u, err)
	case ended == postponed:
		err = cmp.Or(turn.ask(u, ""), err)
	case ended == untouched && turn.failed():
		return c.notUp(turn.request.Failure)
	default:
		turn.served = true
		serverIsCurrent.Set(u, ended != refused && c.held == nil)
	}
	if c.due {
		err = cmp.Or(err, c.manager.Revive())
	}
	return err
}

// APIServerArgs gives the extra flags with which the API server was last ready.
// They differ from api-extra-args while a change waits, and after it was undone.
func APIServerArgs(u *reactive.Unit) (options.Args, error) {
	raw, err := model.RawOptions(u)
	if err != nil {
		return nil, err
	}
	if good := historyOf(service.APIServer).Get(u.Host).Good; good != nil {
		raw = raw.With(good.Options)
	}
	o, err := options.ParseCluster(raw)
	return o.APIServerArgs, err
}

// openAPIPort leaves out the relation hooks, which come by the hundred.
func openAPIPort(u *reactive.Unit) error {
	if u.Env.Relation.Endpoint != "" {
		return nil
	}
	return u.Juju.OpenPort(u.Host.Ports.APIServer)
}
