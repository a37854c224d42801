package service

import (
	"maps"
	"os"
	"path"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/templates"
)

// The units that renew a joined node's tokens.
const (
	RenewalService = "muster-renew.service"
	RenewalTimer   = "muster-renew.timer"
)

// imageDirs are where an image may have a binary. PATH would not do, as
// cloud-init, a shell and the timer each have another.
var imageDirs = []string{"/usr/local/bin", "/usr/bin", "/opt/bin"}

// OnImage returns the kubelet and kube-proxy that a joined node's image came with.
func (m *Manager) OnImage() (Release, error) {
	if m.units[snaps{}.unit(Kubelet)].loaded && m.units[snaps{}.unit(Proxy)].loaded {
		listed, err := listSnaps(m.host)
		return Release{Channel: listed[Kubelet].channel}, err
	}
	r := Release{paths: map[Name]string{}}
	for _, name := range []Name{Kubelet, Proxy} {
		for _, dir := range imageDirs {
			binary := path.Join(dir, string(name))
			if info, err := os.Stat(m.host.Path(binary)); err == nil && !info.IsDir() && info.Mode()&0o100 != 0 {
				r.paths[name] = binary
				break
			}
		}
		if r.paths[name] == "" {
			return Release{}, errors.Errorf("cannot find the program %s: install it in one of %s", name, strings.Join(imageDirs, ", "))
		}
	}
	return r, nil
}

// Pinned returns the spec with a drop-in that keeps an image's own drop-ins
// from changing the service's command.
func (m *Manager) Pinned(r Release, spec Spec) Spec {
	if binary := r.paths[spec.Name]; binary != "" {
		command := append([]string{m.host.Path(binary)}, spec.Args()...)
		spec.Files = append(spec.Files, Public(unitDir+r.Unit(spec.Name)+".d/99-muster.conf", templates.CommandDropIn(command)))
	}
	return spec
}

// SetNodeSysctls applies what the kubelet and pods' traffic need of the kernel.
func SetNodeSysctls(h *host.Host) error {
	settings := maps.Clone(kubeletSysctls)
	settings["net.ipv4.conf.all.forwarding"] = "1"
	return SetSysctls(h, settings)
}

// EnsureRenewal has a timer run the installed muster with these arguments, also after a reboot.
func (m *Manager) EnsureRenewal(args ...string) error {
	h := m.host
	s := setup{name: RenewalTimer, files: []File{
		Public(unitDir+RenewalService, templates.RenewalUnit(append([]string{h.Path(host.Binary)}, args...))),
		Public(unitDir+RenewalTimer, templates.RenewalTimer()),
	}}
	if s.current(h) && OtherUnit(RenewalTimer).Runs(m) {
		return nil
	}
	return s.apply(h, func() error {
		return m.systemctl([]string{"daemon-reload"}, []string{"enable", "--now", RenewalTimer})
	})
}

// EnsureRuntime starts containerd, now and at boot, unless its socket is there already.
func (m *Manager) EnsureRuntime(socket string) error {
	if m.host.Exists(socket) {
		return nil
	}
	return errors.Annotate(m.systemctl([]string{"enable", "--now", "containerd.service"}), "cannot run pods without containerd, which the image must have")
}
