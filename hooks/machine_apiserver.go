package hooks

import (
	"cmp"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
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

// serviceInputs gives what every service's configuration is made from.
var serviceInputs = reactive.NewFact(func(u *reactive.Unit) (c component.Cluster, err error) {
	c.Host = u.Host
	if c.Options, err = clusterOptions.Of(u); err != nil {
		return c, err
	}
	ledger, err := servedLedger.Of(u)
	if err != nil {
		return c, err
	}
	network, err := podNetwork.Of(u)
	if err != nil {
		return c, err
	}
	c.Name, c.PodCIDR = ledger.ClusterName, network.CIDR
	c.ExternalCloud, err = externalCloud.Of(u)
	return c, err
})

// runAPIServer starts the API server only once the webhook serves this unit's
// tokens, and changes a running one only on this unit's turn.
var runAPIServer = reactive.Handler{
	Name: "run-api-server",
	When: []reactive.Condition{
		notDying, serviceInputs.Known, certificates.Known, etcdCluster.Known, unitAddresses.Known,
		containerRuntime.Known, canDecryptSecrets, ownTokens.Known, webhookCert.Known, noReissueAhead,
	},
	Run: func(u *reactive.Unit) error {
		change, err := planAPIServer(u)
		if err != nil {
			return err
		}
		turn, err := readTurn(u)
		if err != nil {
			return err
		}
		return change.roll(u, turn)
	},
}

// canDecryptSecrets keeps a server from starting without the key to what Vault encrypted.
func canDecryptSecrets(u *reactive.Unit) error {
	if u.Host.Exists(host.EncryptionConfig) {
		return nil
	}
	vaults, err := liveRelations(u, "vault-kv")
	if err != nil || len(vaults) == 0 {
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

func planAPIServer(u *reactive.Unit) (c apiServerChange, err error) {
	inputs, _ := serviceInputs.Of(u)
	ledger, _ := servedLedger.Of(u)
	where, _ := unitAddresses.Of(u)
	network, _ := podNetwork.Of(u)
	runtime, _ := containerRuntime.Of(u)
	server := component.APIServer{
		ServiceAccountKey: ledger.ServiceAccountKey,
		TrustSharedCA:     ledger.TookOver,
		AdvertiseAddress:  where.NodeIPs[0],
		NeedsPrivileged:   network.Privileged || runtime.Nvidia,
	}
	server.Certificates, _ = certificates.Of(u)
	server.Etcd, _ = etcdCluster.Of(u)
	server.WebhookCert, _ = webhookCert.Of(u)
	c.manager, _ = services.Of(u)

	if c.spec, err = inputs.APIServer(server); err != nil {
		return c, err
	}
	if c.release, err = planRelease(u, c.manager, string(inputs.Options.Channel)); err != nil {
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

// roll makes the change when it may, and keeps the turn until the server is ready.
func (c apiServerChange) roll(u *reactive.Unit, turn *restartTurn) error {
	usingTurn := c.due && turn.granted()
	if turn.failed() && !usingTurn && !c.down && apiServerReady(u) == nil {
		if err := turn.finish(u); err != nil {
			return err
		}
	}
	if c.due && !c.down && !turn.granted() && !turn.failed() {
		return turn.await(u)
	}

	unit := c.release.Wanted.Unit(service.APIServer)
	err := c.apply(u)
	switch {
	case c.due && err != nil:
		return turn.stall(u, err)
	case !c.due && turn.failed():
		return turn.failure(unit)
	case !c.due && !turn.granted():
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

// apiServerReady asks the server afresh, where the fact api asks once a hook.
func apiServerReady(u *reactive.Unit) error {
	tokens, err := ownTokens.Of(u)
	if err != nil {
		return err
	}
	ca, err := u.Host.ReadFile(host.CACert)
	if err != nil {
		return errors.Annotate(err, "cannot check the API server")
	}
	client, err := kube.New(u.Host.LocalAPIServer(), ca, tokens[identity.Admin], u.APITransport)
	if err != nil {
		return err
	}
	return client.Ready(u.Context())
}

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

// openAPIPort leaves out the relation hooks, which come by the hundred.
var openAPIPort = reactive.Handler{
	Name: "open-api-port",
	When: []reactive.Condition{notDying},
	Run: func(u *reactive.Unit) error {
		if u.Env.Relation.Endpoint != "" {
			return nil
		}
		return u.Juju.OpenPort(u.Host.Ports.APIServer)
	},
}
