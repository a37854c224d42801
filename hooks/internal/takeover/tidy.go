package takeover

import (
	"cmp"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/stock"
)

// swept holds how many revoked tokens the ledger had when this unit last found
// no Secret left for any of them.
var swept = state.Named[int]("secrets-swept")

// keepStockPeerKeys gives stock units the cluster's key and name when they are
// to come back. It removes the key when none is left: any reader of the model
// can see that databag.
func keepStockPeerKeys(u *reactive.Unit, d *ledger.Draft) error {
	update := hooktool.Bag{stock.PeerKey: ""}
	switch {
	case d.Takeover.Leaving != 0:
		update = hooktool.Bag{stock.PeerKey: string(d.Keyring()[keyring.ServiceAccount].Active().Secret), stock.PeerName: d.ClusterName}
	case d.Takeover.Open():
		return nil
	}
	_, err := u.Juju.UpdateAppBag(d.Peers, update)
	return err
}

// renewAddonsKubeconfig keeps the shared admin token out of the one kubeconfig
// of the stock charm's that no service of Muster's writes.
func renewAddonsKubeconfig(u *reactive.Unit, own ledger.Tokens) error {
	ca, err := u.Host.ReadFile(host.CACert)
	if err != nil {
		return err
	}
	config := kubeconfig.Config{Server: u.Host.LocalAPIServer(), CA: ca, User: "admin", Token: own[identity.Admin]}
	return service.WriteFiles(u.Host, service.Private(stock.AddonsKubeconfig, config.YAML()))
}

// deleteDeadSecrets keeps a stock webhook from accepting what Muster has ended.
func (f Feature) deleteDeadSecrets(u *reactive.Unit, l *identity.Ledger) error {
	leaving := l.Takeover.Leaving != 0
	if !l.TookOver && !leaving || isSwept(u, l) {
		return nil
	}
	if model.AboutWorkers(u.Env) {
		u.RunAgain()
		return nil
	}
	p, err := progressOf(u, l)
	if err != nil {
		return err
	}
	client, err := f.API(u)
	if err != nil {
		return err
	}
	secrets, err := client.Secrets(u.Context(), kube.SystemNamespace)
	if err != nil {
		return err
	}
	dead, spared := stock.DeadSecrets(secrets, l.Revoked, len(p.stock) > 0 && !leaving)
	if err := deleteSystemSecrets(u, client, dead); err != nil || spared {
		u.RunAgain()
		return err
	}
	return swept.Save(u.Host, len(l.Revoked))
}

func isSwept(u *reactive.Unit, l *identity.Ledger) bool {
	return len(l.Revoked) == 0 || swept.Get(u.Host) == len(l.Revoked)
}

func deleteSystemSecrets(u *reactive.Unit, client *kube.Client, names []string) error {
	for _, name := range names {
		if err := client.DeleteSecret(u.Context(), kube.SystemNamespace, name); err != nil {
			return err
		}
	}
	return nil
}

// removeStockFiles deletes what the stock charm may have left on a unit that is being removed.
func (f Feature) removeStockFiles(u *reactive.Unit) (err error) {
	if installed, _ := stock.Webhook(u.Host); installed {
		err = reactive.With(f.Services, func(_ *reactive.Unit, manager *service.Manager) error { return stock.RemoveWebhook(manager) })(u)
	}
	files := append(u.Host.Glob(host.CDKDir+"/basic_auth.csv*"), host.StockWebhookDir, stock.AddonsKubeconfig)
	return cmp.Or(u.Host.RemoveEach(files...), err)
}
