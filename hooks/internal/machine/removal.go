package machine

import (
	"slices"

	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/webhook"
)

func stopServices(_ *reactive.Unit, manager *service.Manager) error { return manager.Uninstall() }

// deleteCredentials runs whether or not the services stopped. It leaves the API
// server's audit log.
func deleteCredentials(u *reactive.Unit) error {
	return u.Host.RemoveEach(slices.Concat(
		component.Credentials(),
		[]string{host.StateDir, webhook.RevokedInMemory, host.TokenFile, host.AdminKubeconfig, ubuntuKubeconfig, portableKubeconfig},
		u.Host.Glob(host.TokenFile+".*"),
	)...)
}
