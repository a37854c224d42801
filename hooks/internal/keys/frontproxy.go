package keys

import (
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/keys"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
)

// The keys of kube.ExtensionTrust that hold authorities.
const (
	frontProxyBundle = "requestheader-client-ca-file"
	clientBundle     = "client-ca-file"
)

func affectedExtensions(u *reactive.Unit, urgent bool) string {
	text := "An extension API server that reads the front-proxy CA only when it starts fails once the new key is in use, until it is restarted."
	if urgent {
		text += " Any other may fail for a few seconds."
	}
	return text + operatorsOwn(u, "requestheader-client-ca-file", "proxy-client-key-file", "client-ca-file")
}

// tellExtensionServers holds the new key back until extension API servers can
// know its CA, and takes the old CA away from them.
func (f Feature) tellExtensionServers(u *reactive.Unit, s keyring.Set) error {
	if s.Rotation.Step == keyring.Promote {
		return nil
	}
	client, err := f.API(u)
	if err != nil {
		return err
	}
	if s.Rotation.Step == keyring.Retire {
		return distrustOthers(u, client, s)
	}
	trust, err := client.ConfigMap(u.Context(), kube.SystemNamespace, kube.ExtensionTrust)
	if err != nil {
		return err
	}
	has := func(key keyring.Key) bool {
		derived, err := keys.Derive(key.Secret)
		return err == nil && strings.Contains(trust.Data[frontProxyBundle], string(derived.FrontProxyCA))
	}
	// Without the active one, the operator's own CA has taken the place of Muster's.
	if staged, _ := s.Find(keyring.Staged); has(s.Active()) && !has(staged) {
		return reactive.Waiting("waiting for the new CA to reach ConfigMap %s/%s", kube.SystemNamespace, kube.ExtensionTrust)
	}
	return nil
}

// keepRetiredAuthoritiesOut undoes what a restore of etcd brings back.
func (f Feature) keepRetiredAuthoritiesOut(u *reactive.Unit, ring keyring.Ring) error {
	s := ring[keyring.FrontProxy]
	if s.Active().First || s.Rotating() {
		return nil
	}
	return model.UsingAPI(reactive.With(f.API, func(u *reactive.Unit, client *kube.Client) error { return distrustOthers(u, client, s) }))(u)
}

// distrustOthers leaves the active key's authorities as Muster's only ones.
func distrustOthers(u *reactive.Unit, client *kube.Client, s keyring.Set) error {
	active, err := keys.Derive(s.Active().Secret)
	if err != nil {
		return err
	}
	trust, err := client.ConfigMap(u.Context(), kube.SystemNamespace, kube.ExtensionTrust)
	if errors.Is(err, errors.NotFound) {
		return nil // The API servers make it anew.
	} else if err != nil {
		return err
	}
	update := map[string]string{}
	for _, name := range []string{frontProxyBundle, clientBundle} {
		if pruned, changed := keys.Prune([]byte(trust.Data[name]), slices.Concat(active.FrontProxyCA, active.ClientCA)); changed {
			update[name] = string(pruned)
		}
	}
	if len(update) == 0 {
		return nil
	}
	return client.PatchConfigMap(u.Context(), trust, update)
}
