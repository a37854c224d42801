package model

import (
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
		external, err := ExternalCloud(u)
		require.NoError(t, err)
		assert.Equal(t, want, external, hook)
	}
}

func TestUnitAddresses(t *testing.T) {
	find := func(network, public string) (Addresses, error) {
		tools := cannedTools{"network-get": network, "unit-get": public, "config-get": `{"ha-cluster-vip": "10.0.0.100 FD00:0::100"}`}
		return OwnAddresses(reactive.NewUnit(hooktool.Env{Unit: "cp/0"}, tools, &host.Host{Root: t.TempDir()}))
	}
	found, err := find(`{"ingress-addresses": ["fd00::5", "10.0.0.5", "10.1.0.5"]}`, `"cp.example"`)
	require.NoError(t, err)
	assert.Equal(t, Addresses{
		NodeIPs: []string{"10.0.0.5", "fd00::5"}, Ingress: "fd00::5", Public: "cp.example", All: []string{"fd00::5", "10.0.0.5", "10.1.0.5"},
	}, found)

	found, err = find(`{"ingress-addresses": ["n1.maas"], "bind-addresses": [{"addresses": [{"value": ""}, {"value": "10.0.0.5"}]}]}`,
		"ERROR public address not found")
	require.NoError(t, err)
	assert.Equal(t, Addresses{NodeIPs: []string{"10.0.0.5"}, Ingress: "n1.maas", Public: "n1.maas", All: []string{"n1.maas", "10.0.0.5"}}, found)

	found, err = find(`{"ingress-addresses": ["fd00::100", "10.0.0.100", "10.0.0.5"]}`, `"10.0.0.100"`)
	require.NoError(t, err)
	assert.Equal(t, Addresses{NodeIPs: []string{"10.0.0.5"}, Ingress: "10.0.0.5", Public: "10.0.0.5", All: []string{"10.0.0.5"}}, found, "a virtual address is not the unit's")

	_, err = find(`{}`, `"cp.example"`)
	assert.True(t, reactive.IsWaiting(err), err)
}
