package hooks

import (
	"bytes"
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
)

// externalCloud is true while a cloud provider charm is related, even with no units.
var externalCloud = reactive.NewFact(func(u *reactive.Unit) (bool, error) {
	ids, err := liveRelations(u, "external-cloud-provider")
	return len(ids) > 0, err
})

// machineFullName is the machine's FQDN. Finding it starts a process.
var machineFullName = reactive.NewFact(func(u *reactive.Unit) (string, error) {
	return u.Host.FullName()
})

// nodeName is the name of this unit's Node, for its kubelet, its proxy and
// their tokens alike. The AWS cloud provider finds a Node only by its FQDN.
var nodeName = reactive.NewFact(func(u *reactive.Unit) (string, error) {
	external, err := externalCloud.Of(u)
	if err != nil {
		return "", err
	}
	if !external || !onAWS(u.Host) {
		return strings.ToLower(u.Host.Hostname), nil
	}
	name, err := machineFullName.Of(u)
	return strings.ToLower(name), err
})

func onAWS(h *host.Host) bool {
	vendor, err := h.ReadFile("/sys/devices/virtual/dmi/id/sys_vendor")
	return err == nil && bytes.Contains(vendor, []byte("Amazon"))
}

// addresses are the ways to reach this unit.
type addresses struct {
	// NodeIPs has at least one address and at most one of each family, IPv4 first.
	NodeIPs []string
	// Ingress is for workers and Public for people. Either may be a host name.
	Ingress, Public string
	// All has every address of the kube-control binding.
	All []string
}

// unitAddresses gives this unit's addresses on the kube-control binding.
var unitAddresses = reactive.NewFact(func(u *reactive.Unit) (addresses, error) {
	network, err := u.Juju.Network(kubecontrol.Endpoint)
	if err != nil {
		return addresses{}, err
	}
	all := slices.Clone(network.IngressAddresses)
	for _, device := range network.BindAddresses {
		for _, address := range device.Addresses {
			all = append(all, address.Value)
		}
	}
	all = slices.DeleteFunc(all, func(address string) bool { return address == "" })
	nodeIPs := onePerFamily(network.IngressAddresses)
	if len(nodeIPs) == 0 {
		nodeIPs = onePerFamily(all)
	}
	if len(nodeIPs) == 0 {
		return addresses{}, reactive.Waiting("waiting for an IP address on the %s binding", kubecontrol.Endpoint)
	}
	public, err := u.Juju.PublicAddress()
	if err != nil && !errors.Is(err, errors.NotFound) {
		return addresses{}, err
	}
	return addresses{NodeIPs: nodeIPs, Ingress: all[0], Public: cmp.Or(public, all[0]), All: all}, nil
})

func onePerFamily(candidates []string) []string {
	var ips []string
	for _, inFamily := range []func(netip.Addr) bool{netip.Addr.Is4, netip.Addr.Is6} {
		for _, text := range candidates {
			if ip, err := netip.ParseAddr(text); err == nil && inFamily(ip) {
				ips = append(ips, ip.String())
				break
			}
		}
	}
	return ips
}

// apiServerURL returns the URL of this unit's API server at address.
func apiServerURL(h *host.Host, address string) string {
	return "https://" + net.JoinHostPort(address, strconv.Itoa(h.Ports.APIServer))
}

// networkDevice is one of the machine's network interfaces.
type networkDevice struct {
	name string
	// state is the kernel's operstate. A tunnel, such as calico's, has the
	// flag "up" but the state "unknown".
	state string
	ips   []net.IP
}

// workloadDevices are the name prefixes of interfaces that come and go with workloads.
var workloadDevices = []string{"lxdbr", "flannel", "cni", "virbr", "docker"}

// globalAddresses returns the addresses at which other machines may reach these devices.
func globalAddresses(devices []networkDevice) []string {
	var found []string
	for _, d := range devices {
		if d.state != "up" || slices.ContainsFunc(workloadDevices, func(prefix string) bool { return strings.HasPrefix(d.name, prefix) }) {
			continue
		}
		for _, ip := range d.ips {
			if ip.IsGlobalUnicast() {
				found = append(found, ip.String())
			}
		}
	}
	return found
}

// networkDevices returns the interfaces that the host's own /sys lists.
func networkDevices(h *host.Host) ([]networkDevice, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, errors.Annotate(err, "cannot list the network interfaces")
	}
	var devices []networkDevice
	for _, each := range interfaces {
		state, err := h.ReadFile("/sys/class/net/" + each.Name + "/operstate")
		if err != nil {
			continue
		}
		assigned, err := each.Addrs()
		if err != nil {
			return nil, errors.Annotatef(err, "cannot list the addresses of %s", each.Name)
		}
		device := networkDevice{name: each.Name, state: string(bytes.TrimSpace(state))}
		for _, address := range assigned {
			if network, ok := address.(*net.IPNet); ok {
				device.ips = append(device.ips, network.IP)
			}
		}
		devices = append(devices, device)
	}
	return devices, nil
}
