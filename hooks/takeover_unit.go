package hooks

import (
	"io/fs"
	"strconv"
	"time"

	"github.com/juju/errors"

	"muster/lib/hooktool"
	"muster/lib/host"
	"muster/lib/kube"
	"muster/lib/reactive"
	"muster/lib/service"
	"muster/lib/stock"
	"muster/lib/token"
)

const (
	// takeoverFile exists from the takeover of a unit until Muster has restarted
	// its services. It holds the generation that the unit had served before,
	// which is neverServed unless it went back to the stock charm in between.
	takeoverFile = host.StateDir + "/takeover"
	neverServed  = "0"
	// takeoverKey repeats that file in the unit's peer databag.
	takeoverKey = "muster-takeover"

	// standInPatience is how long the stock webhook's stand-in may take to start.
	standInPatience = 15 * time.Second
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
		if err := secureTokens(u, manager, local); err != nil {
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
	if attached, err := attachedKubernetes.Of(u); err != nil || !attached.IsZero() {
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

// depositedTokens reports whether the rows of this unit's token file are on
// their way to the leader in Secrets.
func depositedTokens(u *reactive.Unit) bool {
	return u.Host.Exists(takeoverFile) && u.Host.Exists(host.StockWebhookDir)
}

// localTokens returns the tokens that work on this unit with no Secret behind them.
func localTokens(u *reactive.Unit) (*stock.Tokens, error) {
	var tokens stock.Tokens
	tokens.AddAdmin(stock.AdminToken(u.Host))
	content, err := u.Host.ReadFile(host.TokenFile)
	if errors.Is(err, fs.ErrNotExist) {
		return &tokens, nil
	} else if err != nil {
		return nil, errors.Annotate(err, "cannot read the token file")
	}
	return &tokens, tokens.AddFile(host.TokenFile, content)
}

// secureTokens puts Muster in the place of the stock webhook, whose code went
// with the old charm directory. The API server does not notice.
func secureTokens(u *reactive.Unit, manager *service.Manager, local *stock.Tokens) error {
	installed, _ := service.StockWebhook(u.Host)
	// With a webhook that has already died, nothing could ever be read.
	dead := installed && !manager.StockWebhookRuns()
	if dead {
		if err := standIn(u, manager); err != nil {
			return err
		}
	}
	if err := depositTokens(u, local); err != nil {
		return reactive.Blocked("cannot take over: %v; the stock charm's tokens are in Secrets, so its API server must work first: "+
			"see journalctl -u snap.kube-apiserver.daemon", err)
	}
	if installed && !dead {
		return standIn(u, manager)
	}
	return nil
}

func standIn(u *reactive.Unit, manager *service.Manager) error {
	// An earlier takeover's file would hide that this one is not finished.
	if _, err := u.Host.Remove(takeoverFile); err != nil {
		return err
	}
	if err := u.Host.Link(host.StockKubeconfig, host.AdminKubeconfig); err != nil {
		return err
	}
	if cluster, err := clusterOptions.Of(u); reactive.Fatal(err) {
		return err
	} else if err == nil {
		if err := service.WriteFiles(u.Host, service.Private(host.ForwardFile, []byte(cluster.AuthnWebhookEndpoint))); err != nil {
			return err
		}
	}
	if err := manager.ReplaceStockWebhook(stock.WebhookAddress(u.Host)); err != nil {
		return err
	}
	// Whoever needs the API server next says so if it is still not ready.
	if client, err := adminClient(u); err == nil {
		for deadline := u.Now().Add(standInPatience); client.Ready(u.Context()) != nil && u.Now().Before(deadline); {
			u.Sleep(readyInterval)
		}
	}
	return nil
}

// depositTokens makes a Secret of each token that only this unit's disk has.
// That is how it reaches the leader, and no databag shows it.
func depositTokens(u *reactive.Unit, local *stock.Tokens) error {
	client, secrets, err := listStockSecrets(u)
	if err != nil {
		return err
	}
	var stored stock.Tokens
	stored.AddSecrets(secrets)
	isNew := func(token.Value) bool { return true }
	if o, err := openedLedger.Of(u); reactive.Fatal(err) {
		return err
	} else if err == nil {
		screen := o.alive().Screen()
		isNew = func(value token.Value) bool { return screen.Check(value) == nil }
	}
	for _, t := range local.All {
		if stored.Has(t.Value) || !isNew(t.Value) {
			continue
		}
		id, err := token.NewID(u.Rand)
		if err != nil {
			return err
		}
		if err := client.CreateSecret(u.Context(), kube.SystemNamespace, t.Deposit(id)); err != nil {
			return err
		}
	}
	return nil
}

// adminClient logs in as /root/.kube/config does, whichever charm wrote it.
func adminClient(u *reactive.Unit) (*kube.Client, error) {
	admin := stock.AdminToken(u.Host)
	if admin == "" {
		return nil, errors.Errorf("cannot find a token in %s", host.AdminKubeconfig)
	}
	ca, err := u.Host.ReadFile(host.CACert)
	if err != nil {
		return nil, errors.Annotate(err, "cannot read the CA certificate")
	}
	return kube.New(u.Host.LocalAPIServer(), ca, admin, u.APITransport)
}

func listStockSecrets(u *reactive.Unit) (*kube.Client, []kube.Secret, error) {
	client, err := adminClient(u)
	if err != nil {
		return nil, nil, err
	}
	secrets, err := client.Secrets(u.Context(), kube.SystemNamespace)
	return client, secrets, err
}

// reportFlaws puts the first flaw in the status, and all of them in the log.
func reportFlaws(u *reactive.Unit, flaws []string) {
	if len(flaws) == 0 {
		return
	}
	for _, flaw := range flaws[1:] {
		_ = u.Juju.Log(hooktool.Warning, "not taken over: "+flaw) // The status still counts it.
	}
	more := ""
	if len(flaws) > 1 {
		more = " (juju debug-log has " + strconv.Itoa(len(flaws)-1) + " more)"
	}
	notice(u, "not taken over: %s%s", flaws[0], more)
}

// noReissueAhead spares a takeover a second restart, when Muster has asked for
// a name that the stock charm had not.
func noReissueAhead(u *reactive.Unit) error {
	if set, _ := certificates.Of(u); len(set.Missing) > 0 && u.Host.Exists(takeoverFile) {
		return reactive.Skip // checkCertificates says so.
	}
	return nil
}

// removeStockWebhook waits until the API server has stopped asking it, and no
// service has a stock token that a rotation could not replace.
var removeStockWebhook = reactive.Handler{
	Name: "remove-stock-webhook",
	When: []reactive.Condition{hasFile(takeoverFile), runningRelease.Known},
	Run: func(u *reactive.Unit) error {
		manager, _ := services.Of(u)
		if manager.RunsStockService() {
			return nil // That service's handler has said why.
		}
		if err := manager.RemoveStockWebhook(); err != nil {
			return err
		}
		_, err := u.Host.Remove(takeoverFile)
		return err
	},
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

// honourStockSecrets has this unit's webhook accept a token that a stock leader
// mints, before any ledger has it.
var honourStockSecrets = reactive.Handler{
	Name: "honour-stock-secrets",
	When: []reactive.Condition{openedLedger.Known},
	Run: func(u *reactive.Unit) error {
		if o, _ := openedLedger.Of(u); !o.ledger.Takeover.HonoursSecrets() {
			return nil
		}
		return u.Host.Link(host.StockKubeconfig, host.AdminKubeconfig)
	},
}

// ignoreStockSecrets leaves the token file as the only source, once it has
// every token. A unit that has just come back is ahead of its ledger.
var ignoreStockSecrets = reactive.Handler{
	Name: "ignore-stock-secrets",
	When: []reactive.Condition{hasFile(host.StockKubeconfig), serving.Known},
	Run: func(u *reactive.Unit) error {
		if s, _ := serving.Of(u); s.ledger.Takeover.HonoursSecrets() || u.Host.Exists(takeoverFile) {
			return nil
		}
		_, err := u.Host.Remove(host.StockKubeconfig)
		return err
	},
}
