package machine

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/keys"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/cni"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/sets"
)

// webhookCertKey holds a unit's webhook certificate in its peer databag, for
// the admission configuration that all API servers share.
const webhookCertKey = "muster-webhook-cert"

// webhookCerts are the certificate that this unit's webhook presents and, in a rotation, the one that it will.
type webhookCerts struct{ served, staged []byte }

func (c webhookCerts) trusted() []byte { return slices.Concat(c.served, c.staged) }

// webhookCert has them once the webhook runs.
var webhookCert reactive.Result[webhookCerts]

func installCommand(u *reactive.Unit) error {
	return service.InstallMuster(u.Host, model.CharmMayHaveChanged(u) || u.Env.Hook == "start" || u.Env.Hook == "update-status")
}

func runWebhook(u *reactive.Unit, ring keyring.Ring, manager *service.Manager, peers hooktool.RelationID) error {
	pair, err := webhookKeyPair(u, ring[keyring.Webhook].Active())
	if err != nil {
		return err
	}
	if err := service.WriteFiles(u.Host, service.Private(host.WebhookKey, pair.Key), service.Public(host.WebhookCert, pair.Cert)); err != nil {
		return err
	}
	certs := webhookCerts{served: pair.Cert}
	if staged, rotating := ring[keyring.Webhook].Find(keyring.Staged); rotating {
		next, err := webhookKeyPair(u, staged)
		if err != nil {
			return err
		}
		certs.staged = next.Cert
	}
	o, err := model.Options(u) // The webhook runs without them too.
	if reactive.Fatal(err) {
		return err
	}
	if err := manager.EnsureWebhook(sets.Sorted(component.NamedCertificates(o.APIServerArgs))...); err != nil {
		return err
	}
	webhookCert.Set(u, certs)
	_, err = u.Juju.UpdateUnitBag(peers, hooktool.Bag{webhookCertKey: string(certs.trusted())})
	return err
}

// webhookKeyPair returns this unit's pair for a key. Until the first rotation
// that is the pair on disk, or else a new one.
func webhookKeyPair(u *reactive.Unit, seed keyring.Key) (keys.Pair, error) {
	if !seed.First {
		return keys.DeriveWebhook(seed.Secret, u.Env.Unit)
	}
	cert, certErr := u.Host.ReadFile(host.WebhookCert)
	key, keyErr := u.Host.ReadFile(host.WebhookKey)
	for _, err := range []error{certErr, keyErr} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return keys.Pair{}, errors.Annotate(err, "cannot read the webhook's key")
		}
	}
	if pair := (keys.Pair{Cert: cert, Key: key}); pair.Valid() {
		return pair, nil
	}
	return keys.NewWebhook(u.Env.Unit)
}

// WebhookCerts holds the certificate of every unit's webhook, in the same bytes
// whichever unit asks.
func WebhookCerts(u *reactive.Unit) ([]byte, error) {
	own, err := webhookCert.Of(u)
	if err != nil {
		return nil, err
	}
	bags, err := ledger.Peers(u) // A new leader may not have joined every peer yet.
	if err != nil {
		return nil, err
	}
	certificates := []string{strings.TrimSpace(string(own.trusted()))}
	for _, bag := range bags {
		if certificate := strings.TrimSpace(bag[webhookCertKey]); certificate != "" {
			certificates = append(certificates, certificate)
		}
	}
	slices.Sort(certificates)
	return []byte(strings.Join(slices.Compact(certificates), "\n") + "\n"), nil
}

// forwardForeignTokens restarts nothing: the webhook watches the file.
func forwardForeignTokens(u *reactive.Unit, pods cni.Network) error {
	route, err := model.ForwardRoute(u, pods.CIDR)
	if err != nil {
		return err
	}
	return service.SetForwardURL(u.Host, route)
}
