package takeover

import (
	"strconv"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/stock"
)

// mark exists from the takeover of a unit until Muster has restarted its
// services. It holds the generation that the unit had served before, which is
// neverServed unless it went back to the stock charm in between.
var mark = state.Named[string]("takeover")

const (
	neverServed = "0"
	// markKey repeats the mark in the unit's peer databag.
	markKey = "muster-takeover"
)

// takeOverUnit comes before any handler or action. On a unit that the stock
// charm ran last, it makes sure that the unit's tokens can be read and will go
// on working. Nothing else may run until it has.
func (f Feature) takeOverUnit(u *reactive.Unit) error {
	if !stockRanLast(u) {
		return nil
	}
	manager, err := f.Services(u)
	if err != nil {
		return err
	}
	if !stock.HasServed(u.Host) {
		return stock.RemoveWebhook(manager)
	}
	// This comes first, so that a unit which blocks below locks nobody out.
	replaced, err := replaceDeadWebhook(u, manager)
	if err != nil {
		return err
	}
	if err := f.runsKnownKubernetes(u, manager); err != nil {
		return err
	}
	if err := reactive.All(hasEncryptionKey, hasSigningKey)(u); err != nil {
		return err
	}
	local, err := localTokens(u)
	if err != nil {
		return reactive.Blocked("cannot take over: %v; mend or move that file", err)
	}
	if stock.UsesSecrets(u.Host) {
		if err := secureTokens(u, manager, local, replaced); err != nil {
			return err
		}
	}
	reportFlaws(u, local.Flaws)
	if err := f.ForgetKeys(u); err != nil {
		return err
	}
	if err := manager.Disown(); err != nil {
		return err
	}
	return mark.Save(u.Host, strconv.FormatUint(ledger.OwnCopy.Get(u.Host).Generation, 10))
}

// stockRanLast costs a unit that Muster runs only a look at two files.
func stockRanLast(u *reactive.Unit) bool {
	if installed, replaced := stock.Webhook(u.Host); installed {
		return !replaced || !mark.Exists(u.Host)
	}
	// Up to 1.18 there is no webhook to tell by.
	return !ledger.OwnCopy.Exists(u.Host) && !mark.Exists(u.Host) && stock.HasServed(u.Host) && !stock.MusterHasServed(u.Host)
}

// runsKnownKubernetes keeps Muster's flags from an API server that would exit on them.
func (f Feature) runsKnownKubernetes(u *reactive.Unit, manager *service.Manager) error {
	installed, err := manager.Installed()
	if err != nil || !service.TooOld(installed.Minor()) {
		return err
	}
	if attached, err := f.Attached(u); err != nil || !attached.IsZero() && attached.MinorsAhead(installed) == 1 {
		return err
	}
	return reactive.Blocked("cannot take over Kubernetes %s: refresh back to the stock charm, and upgrade to 1.%d or later first",
		installed.Minor(), service.OldestMinor)
}

func hasEncryptionKey(u *reactive.Unit) error {
	if stock.LostEncryptionKey(u.Host) {
		return reactive.Blocked("cannot take over: Secrets are encrypted and %s is missing; restore it, or copy it from another unit", host.EncryptionConfig)
	}
	return nil
}

func hasSigningKey(u *reactive.Unit) error {
	traces, err := stockTraces(u)
	if err != nil {
		return err
	}
	if _, err := traces.Key(); err != nil && reactive.Has(ledger.Open)(u) != nil {
		return lostSigningKey(err)
	}
	return nil
}

func announceTakeover(u *reactive.Unit, peers hooktool.RelationID) error {
	_, err := u.Juju.UpdateUnitBag(peers, hooktool.Bag{markKey: mark.Get(u.Host)})
	return err
}
