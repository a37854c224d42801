package hooks

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
)

// cannedTools answers each hook tool with fixed output, for what the Juju
// stand-in does not produce. Output that opens with ERROR is a failure.
type cannedTools map[string]string

func (c cannedTools) Run(tool string, _ []byte, _ ...string) ([]byte, error) {
	if strings.HasPrefix(c[tool], "ERROR") {
		return nil, &hooktool.ToolError{Tool: tool, Code: 1, Stderr: c[tool]}
	}
	return []byte(c[tool]), nil
}

func TestARelationThatOldJujuStillListsWhileBreakingIsGone(t *testing.T) {
	const endpoint = "external-cloud-provider"
	for hook, want := range map[string]bool{"-relation-departed": true, "-relation-broken": false} {
		env := hooktool.Env{Unit: "cp/0", Hook: endpoint + hook, Relation: hooktool.RelationID{Endpoint: endpoint, N: 7}}
		u := reactive.NewUnit(env, cannedTools{"relation-ids": `["` + endpoint + `:7"]`, "relation-get": "{}"}, &host.Host{Root: t.TempDir()})
		external, err := externalCloud.Of(u)
		require.NoError(t, err)
		assert.Equal(t, want, external, hook)
	}
}

func TestUnitAddresses(t *testing.T) {
	find := func(network, public string) (addresses, error) {
		tools := cannedTools{"network-get": network, "unit-get": public}
		return unitAddresses.Of(reactive.NewUnit(hooktool.Env{Unit: "cp/0"}, tools, &host.Host{Root: t.TempDir()}))
	}
	found, err := find(`{"ingress-addresses": ["fd00::5", "10.0.0.5", "10.1.0.5"]}`, `"cp.example"`)
	require.NoError(t, err)
	assert.Equal(t, addresses{
		NodeIPs: []string{"10.0.0.5", "fd00::5"}, Ingress: "fd00::5", Public: "cp.example", All: []string{"fd00::5", "10.0.0.5", "10.1.0.5"},
	}, found)

	found, err = find(`{"ingress-addresses": ["n1.maas"], "bind-addresses": [{"addresses": [{"value": ""}, {"value": "10.0.0.5"}]}]}`,
		"ERROR public address not found")
	require.NoError(t, err)
	assert.Equal(t, addresses{NodeIPs: []string{"10.0.0.5"}, Ingress: "n1.maas", Public: "n1.maas", All: []string{"n1.maas", "10.0.0.5"}}, found)

	_, err = find(`{}`, `"cp.example"`)
	assert.True(t, reactive.IsWaiting(err), err)
}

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
