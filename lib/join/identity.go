package join

import (
	"cmp"
	"context"
	"crypto/sha256"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/nodes"
)

// findName returns the node's name. The AWS cloud provider finds a Node only by its FQDN.
func (s *session) findName(settings claim.Settings) (name string, err error) {
	if s.Request.Name != "" {
		return s.Request.Name, nil
	}
	name = s.Host.Hostname
	vendor, _ := s.Host.ReadFile("/sys/devices/virtual/dmi/id/sys_vendor") // Not every machine has one.
	if settings.ExternalCloud && nodes.CloudOf(string(vendor)) == "ec2" {
		if name, err = s.Host.FullName(); err != nil {
			return "", err
		}
	}
	name = strings.ToLower(name)
	return name, errors.Annotate(claim.CheckName(name), "cannot use the host name, so give --node-name")
}

// keepsName returns an error if a node that has joined is asked to take another name.
func (s *session) keepsName() error {
	if name := s.Request.Name; s.Tokens != nil && name != "" && name != s.Node {
		return errors.Errorf("cannot join as %s: this machine has joined as %s. To rename it, delete that Node and %s", name, s.Node, s.Dir)
	}
	return nil
}

// findAddresses returns those that were asked for, or else the one from which
// the machine reaches the API.
func (s *session) findAddresses(ctx context.Context) ([]string, error) {
	if len(s.Request.Addresses) > 0 {
		return s.Request.Addresses, nil
	}
	server, err := url.Parse(s.Request.Server)
	if err != nil {
		return nil, err
	}
	// A UDP socket only looks up the route. Nothing is sent.
	route, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")))
	if err != nil {
		return nil, waiting("a route to the API server: %v", err)
	}
	defer route.Close()
	local, err := netip.ParseAddrPort(route.LocalAddr().String())
	switch {
	case err != nil:
		return nil, errors.Annotate(err, "cannot find this machine's address")
	case !local.Addr().IsLoopback():
		return []string{s.lasting(local.Addr())}, nil
	case s.Request.NoServices || s.Host.Confined():
		return []string{loopbackOf(s.Node)}, nil
	}
	return nil, errors.New("cannot find this machine's address, as it reaches the API on loopback: give --address")
}

// lasting returns the address, or in place of an IPv6 privacy address, a
// lasting one of the same network.
func (s *session) lasting(address netip.Addr) string {
	candidates := []string{claim.Canonical(address.String())}
	own, _ := net.InterfaceAddrs() // Without them, the address itself will do.
	for _, other := range own {
		if network, err := netip.ParsePrefix(other.String()); err == nil && address.Is6() && network.Contains(address) {
			candidates = append(candidates, network.Addr().String())
		}
	}
	return append(s.Host.WithoutTemporary(candidates), candidates[0])[0]
}

// loopbackOf gives each name an address of its own, so that one machine can
// rehearse the joins of many.
func loopbackOf(node string) string {
	sum := sha256.Sum256([]byte(node))
	return netip.AddrFrom4([4]byte{127, max(sum[0], 1), sum[1], sum[2]}).String()
}

// withReported adds the addresses of a Node to the machine's own, in an order that stays the same.
func withReported(own, reported []string, node string) []string {
	all := slices.Clone(own)
	for _, address := range slices.Sorted(slices.Values(reported)) {
		if address = claim.Canonical(address); address != node && !slices.Contains(all, address) {
			all = append(all, address)
		}
	}
	return all
}

// nodeIPs returns the first address of each family, which is all that a kubelet takes.
func nodeIPs(addresses []string) (ips []string) {
	seen := map[bool]bool{}
	for _, address := range addresses {
		if ip, err := netip.ParseAddr(address); err == nil && !seen[ip.Is4()] {
			ips, seen[ip.Is4()] = append(ips, address), true
		}
	}
	return ips
}
