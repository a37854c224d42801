package relations

import (
	"bytes"
	"net"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
)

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
