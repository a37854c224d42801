package hooks

import (
	"strconv"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/stock"
)

const (
	// takeoverFile exists from the takeover of a unit until Muster has restarted
	// its services. It holds the generation that the unit had served before,
	// which is neverServed unless it went back to the stock charm in between.
	takeoverFile = host.StateDir + "/takeover"
	neverServed  = "0"
	// takeoverKey repeats that file in the unit's peer databag.
	takeoverKey = "muster-takeover"
)

// takeOverUnit comes before any handler or action. On a unit that the stock
// charm ran last, it makes sure that the unit's tokens can be read and will go
// on working. Nothing else may run until it has.
func takeOverUnit(u *reactive.Unit) error {
	if !stockRanLast(u) {
		return nil
	}
	manager, err := services.Of(u)
	if err != nil {
		return err
	}
	if !stock.HasServed(u.Host) {
		return manager.RemoveStockWebhook()
	}
	// This comes first, so that a unit which blocks below locks nobody out.
	replaced, err := replaceDeadWebhook(u, manager)
	if err != nil {
		return err
	}
	for _, check := range []reactive.Condition{runsKnownKubernetes, hasEncryptionKey, hasSigningKey} {
		if err := check(u); err != nil {
			return err
		}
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
	if err := manager.Disown(); err != nil {
		return err
	}
	before, _ := loadLedgerCopy(u) // A first takeover finds none.
	_, err = u.Host.WriteFile(takeoverFile, strconv.AppendUint(nil, before.Generation, 10), 0o600)
	return err
}

// stockRanLast costs a unit that Muster runs only a look at two files.
func stockRanLast(u *reactive.Unit) bool {
	if installed, replaced := service.StockWebhook(u.Host); installed {
		return !replaced || !u.Host.Exists(takeoverFile)
	}
	// Up to 1.18 there is no webhook to tell by.
	return !u.Host.Exists(ledgerCopyFile) && !u.Host.Exists(takeoverFile) && stock.HasServed(u.Host) && !stock.MusterHasServed(u.Host)
}

// runsKnownKubernetes keeps Muster's flags from an API server that would exit on them.
func runsKnownKubernetes(u *reactive.Unit) error {
	manager, _ := services.Of(u)
	installed, err := manager.Installed()
	if err != nil || !stock.TooOld(installed.Minor()) {
		return err
	}
	if attached, err := attachedKubernetes.Of(u); err != nil || !attached.IsZero() && !attached.SkipsFrom(installed) {
		return err
	}
	return reactive.Blocked("cannot take over Kubernetes %s: refresh back to the stock charm, and upgrade to 1.%d or later first",
		installed.Minor(), stock.OldestMinor)
}

func hasEncryptionKey(u *reactive.Unit) error {
	if stock.LostEncryptionKey(u.Host) {
		return reactive.Blocked("cannot take over: Secrets are encrypted and %s is missing; restore it, or copy it from another unit", host.EncryptionConfig)
	}
	return canDecryptSecrets(u)
}

func hasSigningKey(u *reactive.Unit) error {
	traces, err := stockTraces(u)
	if err != nil {
		return err
	}
	if _, err := traces.Key(); err != nil && openedLedger.Known(u) != nil {
		return lostSigningKey(err)
	}
	return nil
}

func lostSigningKey(cause error) error {
	return reactive.Blocked("cannot take over: %v, and without it no pod's token works; copy %s from another unit or a backup", cause, host.ServiceAccountKey)
}

// noReissueAhead spares a takeover a second restart, when Muster has asked for
// a name that the stock charm had not.
func noReissueAhead(u *reactive.Unit) error {
	if set, _ := certificates.Of(u); len(set.Missing) > 0 && u.Host.Exists(takeoverFile) {
		return reactive.Skip // checkCertificates says so.
	}
	return nil
}

var announceTakeover = reactive.Handler{
	Name: "announce-takeover",
	When: []reactive.Condition{peerRelation.Known},
	Run: func(u *reactive.Unit) error {
		id, _ := peerRelation.Of(u)
		_, err := u.Juju.UpdateUnitBag(id, hooktool.Bag{takeoverKey: ownTakeover(u)})
		return err
	},
}

// ownTakeover returns the content of takeoverFile, or "" if there is none.
func ownTakeover(u *reactive.Unit) string {
	text, _ := u.Host.ReadFile(takeoverFile)
	return string(text)
}
