package hooks

import (
	"io/fs"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/keys"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

// webhookCertKey holds a unit's webhook certificate in its peer databag, for
// the admission configuration that all API servers share.
const webhookCertKey = "muster-webhook-cert"

// services gives the manager of this unit's daemons.
var services = reactive.NewFact(func(u *reactive.Unit) (*service.Manager, error) {
	return service.Observe(u.Host)
})

// charmMayHaveChanged reports whether the hook can follow a new charm or
// resource. A forced refresh skips upgrade-charm, but not config-changed.
func charmMayHaveChanged(u *reactive.Unit) bool {
	return u.Env.Hook == "install" || u.Env.Hook == "upgrade-charm" || u.Env.Hook == "config-changed"
}

var installCommand = reactive.Handler{
	Name: "install-command",
	Run:  func(u *reactive.Unit) error { return service.InstallMuster(u.Host, charmMayHaveChanged(u)) },
}

// webhookCert gives the certificate of the running webhook, having started it
// if need be.
var webhookCert = reactive.NewFact(func(u *reactive.Unit) ([]byte, error) {
	manager, err := services.Of(u)
	if err != nil {
		return nil, err
	}
	pair, err := webhookKeyPair(u)
	if err != nil {
		return nil, err
	}
	return pair.Cert, manager.EnsureWebhook()
})

var runWebhook = reactive.Handler{
	Name: "run-webhook",
	When: []reactive.Condition{servedLedger.Known, webhookCert.Known, peerRelation.Known},
	Run: func(u *reactive.Unit) error {
		cert, _ := webhookCert.Of(u)
		peers, _ := peerRelation.Of(u)
		_, err := u.Juju.UpdateUnitBag(peers, hooktool.Bag{webhookCertKey: string(cert)})
		return err
	},
}

// webhookKeyPair returns the pair on disk, or else a new one.
func webhookKeyPair(u *reactive.Unit) (keys.Pair, error) {
	cert, certErr := u.Host.ReadFile(host.WebhookCert)
	key, keyErr := u.Host.ReadFile(host.WebhookKey)
	for _, err := range []error{certErr, keyErr} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return keys.Pair{}, errors.Annotate(err, "cannot read the webhook's key")
		}
	}
	pair := keys.Pair{Cert: cert, Key: key}
	if !pair.Valid() {
		var err error
		if pair, err = keys.NewWebhook(u.Env.Unit); err != nil {
			return keys.Pair{}, err
		}
	}
	return pair, service.WriteFiles(u.Host, service.Private(host.WebhookKey, pair.Key), service.Public(host.WebhookCert, pair.Cert))
}

// forwardForeignTokens restarts nothing: the webhook watches the file.
var forwardForeignTokens = reactive.Handler{
	Name: "forward-foreign-tokens",
	When: []reactive.Condition{clusterOptions.Known},
	Run: func(u *reactive.Unit) error {
		cluster, _ := clusterOptions.Of(u)
		return service.WriteFiles(u.Host, service.Private(host.ForwardFile, []byte(cluster.AuthnWebhookEndpoint)))
	},
}
