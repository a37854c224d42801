package machine

import (
	"cmp"
	"io/fs"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

// The login user's kubeconfigs: one for this machine, and one to copy away.
const (
	ubuntuKubeconfig   = host.UbuntuHome + "/.kube/config"
	portableKubeconfig = host.UbuntuHome + "/config"
)

func writeServiceTokens(u *reactive.Unit, own ledger.Tokens) error {
	file := func(name service.Name, role identity.Role) service.File {
		return service.Private(component.TokenFile(name), []byte(own[role].Reveal()))
	}
	return service.WriteFiles(u.Host,
		file(service.ControllerManager, identity.ControllerManager),
		file(service.Scheduler, identity.Scheduler),
		file(service.Kubelet, identity.Kubelet),
		file(service.Proxy, identity.Proxy))
}

// writeAdminKubeconfigs needs only what is on disk, so a new admin token
// arrives whatever else is broken.
func (f Feature) writeAdminKubeconfigs(u *reactive.Unit, own ledger.Tokens, l *identity.Ledger) error {
	ca, err := u.Host.ReadFile(host.CACert)
	if errors.Is(err, fs.ErrNotExist) {
		return reactive.Skip
	} else if err != nil {
		return errors.Annotate(err, "cannot write the admin kubeconfigs")
	}
	local := kubeconfig.Config{Server: u.Host.LocalAPIServer(), CA: ca, User: "admin", Token: own[identity.Admin]}
	portable := local
	portable.Cluster = l.ClusterName
	if portable.Server, err = f.Endpoint(u); reactive.Fatal(err) {
		return err
	} else if err != nil {
		portable.Server = cmp.Or(serverOf(u.Host, portableKubeconfig), local.Server)
	}
	// The login user can make their own copies unwritable, but not root's.
	return cmp.Or(
		service.WriteFiles(u.Host, service.Private(ubuntuKubeconfig, local.YAML())),
		service.WriteFiles(u.Host, service.Private(portableKubeconfig, portable.YAML())),
		service.WriteFiles(u.Host, service.Private(host.AdminKubeconfig, local.YAML())))
}

// serverOf returns the address in a kubeconfig, or "" if there is none to read.
func serverOf(h *host.Host, path string) string {
	text, _ := h.ReadFile(path)
	config, _ := kubeconfig.Parse(text)
	return config.Server
}
