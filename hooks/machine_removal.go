package hooks

import (
	"cmp"
	"slices"

	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/stock"
)

var stopServices = reactive.Handler{
	Name: "stop-services",
	When: []reactive.Condition{services.Known},
	Run: func(u *reactive.Unit) error {
		manager, _ := services.Of(u)
		var err error
		if installed, _ := service.StockWebhook(u.Host); installed {
			err = manager.RemoveStockWebhook()
		}
		return cmp.Or(manager.Uninstall(), err)
	},
}

// deleteSecrets runs whether or not the services stopped, and carries on past a
// file that it cannot delete. It leaves the API server's audit log.
var deleteSecrets = reactive.Handler{
	Name: "delete-secrets",
	Run: func(u *reactive.Unit) error {
		h := u.Host
		paths := slices.Concat(
			component.Credentials(),
			[]string{host.StateDir, host.TokenFile, host.AdminKubeconfig, ubuntuKubeconfig, portableKubeconfig},
			h.Glob(host.TokenFile+".*"),
			// What the stock charm may have left.
			[]string{host.StockWebhookDir, stock.AddonsKubeconfig},
			h.Glob(host.CDKDir+"/basic_auth.csv*"),
		)
		for _, file := range h.Glob(userKubeconfigFile("*")) {
			if _, ours := readUserKubeconfig(u, file); ours {
				paths = append(paths, file)
			}
		}
		var first error
		for _, path := range paths {
			_, err := h.Remove(path)
			first = cmp.Or(first, err)
		}
		return first
	},
}
