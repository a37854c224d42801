package hacluster_test

import (
	"strings"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/hacluster"
)

func ask(t *testing.T, addresses, names string, own hooktool.Bag) hooktool.Bag {
	request, err := hacluster.Parse("k-cp", addresses, names)
	require.NoError(t, err)
	bag, err := request.Bag(own)
	require.NoError(t, err)
	return bag
}

func TestResourcesAreTheStockCharms(t *testing.T) {
	bag := ask(t, "10.0.0.100", "", nil)
	assert.JSONEq(t, `{"res_k-cp_d9411c8_vip": "ocf:heartbeat:IPaddr2"}`, bag["json_resources"])
	assert.JSONEq(t, `{"res_k-cp_d9411c8_vip": "  params ip=\"10.0.0.100\"  meta migration-threshold=\"INFINITY\" failure-timeout=\"5s\"  op monitor timeout=\"20s\" interval=\"10s\" depth=\"0\""}`,
		bag["json_resource_params"])
	assert.JSONEq(t, `{"grp_k-cp_vips": "res_k-cp_d9411c8_vip"}`, bag["json_groups"])

	bag = ask(t, "fd00::1 FD00:0::2", "", nil)
	assert.Regexp(t, `"res_k-cp_None_ipv6addr_vip":"  params ipv6addr=\\"FD00:0::2\\"`, bag["json_resource_params"])
	assert.Regexp(t, `"res_k-cp_[0-9a-f]{7}_ipv6addr_vip":"  params ipv6addr=\\"fd00::1\\"`, bag["json_resource_params"])

	bag = ask(t, "", "a.maas b.maas", hooktool.Bag{"ingress-address": "10.0.0.5"})
	assert.Contains(t, bag["json_resource_params"], `"res_k_cp_public_hostname":"  params  fqdn=\"b.maas\" ip_address=\"10.0.0.5\""`)
	assert.Contains(t, bag["json_resource_params"], `fqdn=\"a.maas\"`)
	assert.Contains(t, bag["json_groups"], "grp_k-cp_hostnames")
}

func TestANameWaitsForTheUnitsAddress(t *testing.T) {
	_, err := hacluster.Request{Names: []string{"a.maas"}}.Bag(nil)
	assert.ErrorIs(t, err, errors.NotYetAvailable)
}

func TestAnAddressIsDeletedUntilItReturns(t *testing.T) {
	bag := ask(t, "10.0.0.100", "", hooktool.Bag{"json_resources": `{"res_kube_apiserver": "systemd:snap.kube-apiserver.daemon"}`})
	assert.Equal(t, "[]", bag["json_delete_resources"], "deleting a service would stop it")
	for range 2 {
		bag = ask(t, "", "", bag)
		assert.Equal(t, `["res_k-cp_d9411c8_vip"]`, bag["json_delete_resources"])
		assert.Equal(t, "{}", bag["json_groups"])
	}
	assert.Equal(t, "[]", ask(t, "10.0.0.100", "", bag)["json_delete_resources"])
}

func TestBadOptionsNameTheirCure(t *testing.T) {
	for _, c := range []struct{ addresses, names, want string }{
		{"10.0.0.1", "a.maas", "empty one of them"},
		{"a.maas", "", "put a name in ha-cluster-dns"},
		{"10.0.0.1/24", "", "no mask"},
		{"127.0.0.1", "", "not a unicast IP address"},
		{"fd00::1 fd00:0::1", "", "listed twice"},
		{"", "a.maas a.maas", "listed twice"},
		{"", "10.0.0.1", "put an address in ha-cluster-vip"},
		{"", `a"b`, "not a DNS name"},
		{"", strings.Repeat("a ", hacluster.MaxHosts+1), "more than 64"},
	} {
		_, err := hacluster.Parse("cp", c.addresses, c.names)
		assert.ErrorContains(t, err, c.want, c)
	}
}
