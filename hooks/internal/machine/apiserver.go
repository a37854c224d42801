package machine

import (
	"cmp"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

// apiServerTried holds how the API server's handler ended.
var apiServerTried reactive.Result[struct{}]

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
	l, err := ledger.Current(u)
	if err != nil {
		return component.APIServer{}, err
	}
	return reactive.Gather(u, func(g *reactive.Gathering) component.APIServer {
		server := component.APIServer{
			ServiceAccountKey: l.ServiceAccountKey,
			Certificates:      reactive.Get(g, f.Certificates),
			Etcd:              reactive.Get(g, f.Etcd),
			NeedsPrivileged:   reactive.Get(g, f.Network).Privileged || reactive.Get(g, f.Runtime).Nvidia,
			WebhookCert:       reactive.Get(g, webhookCert.Of),
		}
		if ips := reactive.Get(g, model.OwnAddresses).NodeIPs; len(ips) > 0 {
			server.AdvertiseAddress = ips[0]
		}
		return server
	})
}

// CanDecryptSecrets keeps a server from starting without the key to what Vault encrypted.
func CanDecryptSecrets(u *reactive.Unit) error {
	if u.Host.Exists(host.EncryptionConfig) {
		return nil
	}
	if related, err := model.IsRelated(u, "vault-kv"); !related {
		return err
	}
	return reactive.Blocked("cannot configure the API server: vault-kv is related but %s is missing: "+
		"unseal Vault and start vaultlocker, or copy the file from another unit", host.EncryptionConfig)
}

// apiServerChange is the API server as it should be, beside how it is.
type apiServerChange struct {
	manager *service.Manager
	release releasePlan
	spec    service.Spec
	// due is true if the server has to be started or restarted.
	due bool
	// down is true if it serves nobody, so that a restart costs nothing.
	down bool
}

func (f Feature) planAPIServer(u *reactive.Unit) (c apiServerChange, err error) {
	shared, err := f.sharedInputs(u)
	if err != nil {
		return c, err
	}
	server, err := f.apiServerInputs(u)
	if err != nil {
		return c, err
	}
	if err := reactive.All(CanDecryptSecrets, reactive.Has(ledger.OwnTokens), f.MayRestart)(u); err != nil {
		return c, err
	}
	if c.manager, err = Services(u); err != nil {
		return c, err
	}
	if c.spec, err = shared.APIServer(server); err != nil {
		return c, err
	}
	c.spec.Env = shared.APIServerEnvironment(server)
	if c.release, err = planRelease(u, c.manager, string(shared.Options.Channel)); err != nil {
		return c, err
	}
	c.due = c.release.movesSnaps() || !c.manager.Current(c.release.Wanted, c.spec)
	c.down = !c.manager.Running(service.APIServer) || component.PinsAnotherWebhook(u.Host, server.WebhookCert)
	// A snap that is about to be replaced cannot speak for its successor.
	if c.due && !c.release.movesSnaps() {
		err = vetExtraArgs(c.manager, c.release.Wanted, c.spec, "api-extra-args")
	}
	return c, err
}

// runAPIServer changes a running server only on this unit's turn, and keeps the
// turn until the server is ready.
func runAPIServer(u *reactive.Unit, c apiServerChange, turn *restartTurn) error {
	usingTurn := c.due && turn.given()
	if turn.failed() && !usingTurn && !c.down && apiServerReady(u) == nil {
		if err := turn.finish(u); err != nil {
			return err
		}
	}
	if c.due && !c.down && !turn.given() && !turn.failed() {
		return turn.await(u)
	}

	unit := c.release.Wanted.Unit(service.APIServer)
	err := c.apply(u)
	switch {
	case c.due && err != nil:
		return turn.stall(u, err)
	case !c.due && turn.failed():
		return turn.failure(unit)
	case !c.due && !turn.given():
		return cmp.Or(turn.finish(u), err)
	}
	// The server has been restarted, now or by a hook that was then killed.
	if err := awaitAPIServer(u, c.manager); err != nil {
		return cmp.Or(turn.ask(u, err.Error()), turn.failure(unit))
	}
	return cmp.Or(turn.finish(u), c.manager.Revive())
}

func (c apiServerChange) apply(u *reactive.Unit) error {
	if err := c.release.carryOut(u.Host, c.manager); err != nil {
		return err
	}
	return c.manager.Ensure(c.release.Wanted, c.spec)
}

// openAPIPort leaves out the relation hooks, which come by the hundred.
func openAPIPort(u *reactive.Unit) error {
	if u.Env.Relation.Endpoint != "" {
		return nil
	}
	return u.Juju.OpenPort(u.Host.Ports.APIServer)
}
