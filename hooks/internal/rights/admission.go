package rights

import (
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/templates"
)

// admitsKey is in the peer databag of each unit whose daemon checks the writes
// of a pool's own role. An older daemon refuses them all.
const admitsKey = "muster-admits-objects"

func announceAdmission(u *reactive.Unit, peers hooktool.RelationID) error {
	_, err := u.Juju.UpdateUnitBag(peers, hooktool.Bag{admitsKey: "true"})
	return err
}

func unitsWithOldDaemon(u *reactive.Unit) (units []string, err error) {
	bags, err := ledger.Peers(u)
	for _, unit := range sets.Sorted(bags) {
		if bags[unit][admitsKey] == "" {
			units = append(units, unit)
		}
	}
	return units, err
}

// admission has every API server ask the daemon on its own loopback. The
// registration is the same for all of them, so it trusts each unit's certificate.
func (f Feature) admission(u *reactive.Unit) (kube.Set, error) {
	certificates, err := f.WebhookCerts(u)
	if err != nil {
		return kube.Set{}, err
	}
	return templates.Admission("https://"+host.LocalAddress(u.Host.Ports.Webhook)+"/admit", certificates)
}

func registerAdmission(u *reactive.Unit, client *kube.Client, admission kube.Set, noDaemon bool) error {
	if noDaemon {
		return nil
	}
	return model.Ensure(u, client, admission, "say what a pool may do in option pools")
}

// Registered is met once this hook, on the leader, has found the registration as it should be.
func Registered(u *reactive.Unit) error { return reactive.Has(admitting.Of)(u) }

// withdrawAdmission is needed because admission fails closed.
func withdrawAdmission(u *reactive.Unit, client *kube.Client, admission kube.Set, noDaemon bool) error {
	if !noDaemon {
		return nil
	}
	return client.Discard(u.Context(), admission)
}
