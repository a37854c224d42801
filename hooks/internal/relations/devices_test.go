package relations

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
)

func TestOnlyTheMachinesOwnAddressesGoInItsCertificate(t *testing.T) {
	device := func(name, state string, addresses ...string) networkDevice {
		d := networkDevice{name: name, state: state}
		for _, address := range addresses {
			d.ips = append(d.ips, net.ParseIP(address))
		}
		return d
	}
	assert.Equal(t, []string{"10.0.0.5", "2001:db8::5"}, globalAddresses([]networkDevice{
		device("eth0", "up", "10.0.0.5", "fe80::1", "2001:db8::5"),
		device("eth1", "down", "10.1.0.5"),
		device("lo", "unknown", "127.0.0.1"),
		device("vxlan.calico", "unknown", "192.168.3.0"),
		device("lxdbr0", "up", "10.9.0.1"),
	}))
}

func TestNetworkDevicesAreThoseOfTheHostsOwnRoot(t *testing.T) {
	h := &host.Host{Root: t.TempDir()}
	_, err := h.WriteFile("/sys/class/net/lo/operstate", []byte("unknown\n"), 0o644)
	require.NoError(t, err)
	devices, err := networkDevices(h)
	require.NoError(t, err)
	require.Len(t, devices, 1)
	assert.Equal(t, "unknown", devices[0].state)
	assert.Contains(t, devices[0].ips, net.ParseIP(host.Loopback))
}
