package takeover

import (
	"time"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/stock"
)

// standInPatience is how long the stock webhook's stand-in may take to start.
const standInPatience = 15 * time.Second

// replaceDeadWebhook reports whether the stock webhook had died. It cannot start
// again, and until something takes its place the unit refuses every token.
func replaceDeadWebhook(u *reactive.Unit, manager *service.Manager) (replaced bool, err error) {
	if installed, _ := stock.Webhook(u.Host); !installed || stock.WebhookUnit.Runs(manager) {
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
	if installed, _ := stock.Webhook(u.Host); installed && !replaced {
		return standIn(u, manager)
	}
	return nil
}

func standIn(u *reactive.Unit, manager *service.Manager) error {
	// An earlier takeover's file would hide that this one is not finished.
	if err := mark.Clear(u.Host); err != nil {
		return err
	}
	if err := u.Host.Link(host.StockKubeconfig, host.AdminKubeconfig); err != nil {
		return err
	}
	if route, err := model.ForwardRoute(u, ""); reactive.Fatal(err) {
		return err
	} else if err == nil {
		if err := service.SetForwardURL(u.Host, route); err != nil {
			return err
		}
	}
	if err := stock.ReplaceWebhook(u.Host, manager); err != nil {
		return err
	}
	// Whoever needs the API server next says so if it is still not ready.
	if client, err := stockClient(u); err == nil {
		for deadline := u.Now().Add(standInPatience); client.Ready(u.Context()) != nil && u.Now().Before(deadline); {
			u.Sleep(standInPatience / 30)
		}
	}
	return nil
}

// removeStockWebhook waits until the API server has stopped asking it, and no
// service has a stock token that a rotation could not replace.
func removeStockWebhook(u *reactive.Unit, manager *service.Manager) error {
	if manager.RunsInherited() {
		u.RunAgain()
		return nil // That service's handler has said why.
	}
	if err := stock.RemoveWebhook(manager); err != nil {
		return err
	}
	return mark.Clear(u.Host)
}

// honourStockSecrets has this unit's webhook accept a token that a stock leader
// mints, before any ledger has it.
func honourStockSecrets(u *reactive.Unit, o ledger.Opened) error {
	if !o.Ledger.Takeover.HonoursSecrets() {
		return nil
	}
	return u.Host.Link(host.StockKubeconfig, host.AdminKubeconfig)
}

// ignoreStockSecrets leaves the token file as the only source, once it has
// every token. A unit that has just come back is ahead of its ledger.
func ignoreStockSecrets(u *reactive.Unit, l *identity.Ledger) error {
	if l.Takeover.HonoursSecrets() || mark.Exists(u.Host) {
		return nil
	}
	_, err := u.Host.Remove(host.StockKubeconfig)
	return err
}
