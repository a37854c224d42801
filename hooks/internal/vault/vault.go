// Package vault gets the key that encrypts Secrets from Vault, and keeps it off the disk.
package vault

import (
	"cmp"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/vaultkv"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/vault"
)

// Feature is the handlers, and what they need of others.
type Feature struct {
	// Inherited is the login that an earlier charm left on the unit. It may be zero.
	Inherited func(*reactive.Unit) vault.Login
	// LoggedIn is told of each login that works.
	LoggedIn func(u *reactive.Unit, url string, login vault.Login) error
}

var fetched reactive.Result[encryption.Outside]

// Key is Vault's key, or the reason why there is none. It fails only if a hook tool does.
func Key(u *reactive.Unit) (encryption.Outside, error) { return fetched.Of(u) }

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{
		phase.Ask:    {{Name: "fetch-vault-key", Gives: &fetched, Run: f.fetch}},
		phase.Remove: {{Name: "forget-vault", Run: forget}},
	}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }

func (f Feature) fetch(u *reactive.Unit) error {
	ids, err := model.Relations(u, vaultkv.Endpoint)
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		return outlive(u)
	}
	if len(ids) > 1 {
		u.Warn("only the oldest of %d %s relations is used", len(ids), vaultkv.Endpoint)
	}
	o := encryption.Outside{Related: true, Path: host.VaultEncryptionConfig}
	key, err := f.key(u, ids[0])
	if o.Fault = cmp.Or(err, service.FetchKeyAtBoot(u.Host)); o.Fault == nil {
		o.Secret = key
	}
	fetched.Set(u, o)
	return o.Fault
}

// outlive keeps the way to Vault after the relation has gone, for as long as
// the API server needs it at boot.
func outlive(u *reactive.Unit) error {
	if u.Host.Exists(host.EncryptionOutline) {
		fetched.Set(u, encryption.Outside{Path: host.VaultEncryptionConfig, Secret: lastAnswer.Get(u.Host).Key})
		return nil
	}
	fetched.Set(u, encryption.Outside{})
	return forget(u)
}

func forget(u *reactive.Unit) error {
	return cmp.Or(service.FetchNoKeyAtBoot(u.Host), u.Host.RemoveEach(host.VaultEncryptionConfig, lastAnswer.Path, savedAccess.Path))
}
