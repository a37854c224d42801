package hooks

import (
	"time"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/stock"
)

// standInPatience is how long the stock webhook's stand-in may take to start.
const standInPatience = 15 * time.Second

// replaceDeadWebhook reports whether the stock webhook had died. It cannot start
// again, and until something takes its place the unit refuses every token.
func replaceDeadWebhook(u *reactive.Unit, manager *service.Manager) (replaced bool, err error) {
	if installed, _ := service.StockWebhook(u.Host); !installed || manager.StockWebhookRuns() {
		return false, nil
	}
	return true, standIn(u, manager)
}

// secureTokens puts Muster in the place of the stock webhook, whose code went
// with the old charm directory. The API server does not notice.
func secureTokens(u *reactive.Unit, manager *service.Manager, local *stock.Tokens, replaced bool) error {
	if err := depositTokens(u, local); err != nil {
		return reactive.Blocked("cannot take over: %v; the stock charm's tokens are in Secrets, so its API server must work first: "+
			"see journalctl -u snap.kube-apiserver.daemon", err)
	}
	if installed, _ := service.StockWebhook(u.Host); installed && !replaced {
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
