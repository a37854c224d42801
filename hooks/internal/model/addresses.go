package model

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/nodes"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
)

// ExternalCloud is true while a cloud provider charm is related, even with no units.
func ExternalCloud(u *reactive.Unit) (bool, error) { return IsRelated(u, "external-cloud-provider") }

// FullName is the machine's FQDN. Finding it starts a process.
var FullName = reactive.Fact(func(u *reactive.Unit) (string, error) { return u.Host.FullName() })

// NodeName is the name of this unit's Node, for its kubelet, its proxy and
// their tokens alike. The AWS cloud provider finds a Node only by its FQDN.
var NodeName = reactive.Fact(func(u *reactive.Unit) (string, error) {
	external, err := ExternalCloud(u)
	if err != nil {
		return "", err
	}
	if !external || Cloud(u.Host) != "ec2" {
		return strings.ToLower(u.Host.Hostname), nil
	}
	name, err := FullName(u)
	return strings.ToLower(name), err
})

// Cloud names the machine's cloud as the label juju.io/cloud does, or is "".
func Cloud(h *host.Host) string {
	vendor, _ := h.ReadFile("/sys/devices/virtual/dmi/id/sys_vendor") // Not every machine has one.
	return nodes.CloudOf(string(vendor))
}

// Addresses are the ways to reach this unit.
type Addresses struct {
	// NodeIPs has at least one address and at most one of each family, IPv4 first.
	NodeIPs []string
	// Ingress is for workers and Public for people. Either may be a host name.
	Ingress, Public string
	// All has every address of the kube-control binding.
	All []string
}

// OwnAddresses are this unit's addresses on the kube-control binding.
var OwnAddresses = reactive.Fact(func(u *reactive.Unit) (Addresses, error) {
	network, err := u.Juju.Network(kubecontrol.Endpoint)
	if err != nil {
		return Addresses{}, err
	}
	raw, err := RawOptions(u)
	if err != nil {
		return Addresses{}, err
	}
	// Juju takes a virtual address for one of the unit that holds it just now.
	unusable := func(address string) bool { return address == "" || isAmong(address, raw.HAClusterVIP) }
	network.IngressAddresses = slices.DeleteFunc(network.IngressAddresses, unusable)
	all := slices.Clone(network.IngressAddresses)
	for _, device := range network.BindAddresses {
		for _, address := range device.Addresses {
			all = append(all, address.Value)
		}
	}
	all = slices.DeleteFunc(all, unusable)
	if lasting := u.Host.WithoutTemporary(all); len(lasting) > 0 {
		network.IngressAddresses, all = u.Host.WithoutTemporary(network.IngressAddresses), lasting
	}
	nodeIPs := onePerFamily(network.IngressAddresses)
	if len(nodeIPs) == 0 {
		nodeIPs = onePerFamily(all)
	}
	if len(nodeIPs) == 0 {
		return Addresses{}, reactive.Waiting("waiting for an IP address on the %s binding", kubecontrol.Endpoint)
	}
	public, err := u.Juju.PublicAddress()
	if err != nil && !errors.Is(err, errors.NotFound) {
		return Addresses{}, err
	}
	if unusable(public) {
		public = all[0]
	}
	return Addresses{NodeIPs: nodeIPs, Ingress: all[0], Public: public, All: all}, nil
})

// BindAddress is the unit's own address on an endpoint's binding.
func BindAddress(u *reactive.Unit, endpoint string) (string, error) {
	network, err := u.Juju.Network(endpoint)
	if err != nil {
		return "", err
	}
	raw, err := RawOptions(u)
	if err != nil {
		return "", err
	}
	for _, device := range network.BindAddresses {
		for _, address := range device.Addresses {
			if address.Value != "" && !isAmong(address.Value, raw.HAClusterVIP) {
				return address.Value, nil
			}
		}
	}
	return "", reactive.Waiting("waiting for an IP address on the %s binding", endpoint)
}

// isAmong reports whether a list of IP addresses has one, however it is spelled.
func isAmong(address, list string) bool {
	ip, err := netip.ParseAddr(address)
	return err == nil && slices.ContainsFunc(strings.Fields(list), func(text string) bool {
		listed, _ := netip.ParseAddr(text)
		return listed == ip
	})
}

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
