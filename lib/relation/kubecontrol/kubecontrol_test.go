package kubecontrol_test

import (
	"fmt"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/relation/kubedns"
	"github.com/muster-charm/muster/lib/token"
)

func TestParseRequest(t *testing.T) {
	const user, group = "system:node:n1", "system:nodes"
	asking := func(schemas string) hooktool.Bag {
		return hooktool.Bag{"kubelet_user": user, "auth_group": group, "schema_vers": schemas}
	}
	for name, c := range map[string]struct {
		bag        hooktool.Bag
		schemas    []int
		asked, bad bool
	}{
		"empty":               {bag: hooktool.Bag{"ingress-address": "10.0.0.1"}},
		"no group yet":        {bag: hooktool.Bag{"kubelet_user": user}},
		"no user yet":         {bag: hooktool.Bag{"auth_group": group, "schema_vers": "["}},
		"before schemas":      {bag: asking(""), asked: true},
		"both schemas":        {bag: asking("[0, 1]"), asked: true, schemas: []int{0, 1}},
		"an empty list":       {bag: asking("[]"), asked: true, schemas: []int{}},
		"schemas as strings":  {bag: asking(`["1"]`), asked: true, bad: true},
		"schemas as not JSON": {bag: asking("0,1"), asked: true, bad: true},
	} {
		t.Run(name, func(t *testing.T) {
			request, asked, err := kubecontrol.ParseRequest(c.bag)
			assert.Equal(t, c.asked, asked)
			if c.bad {
				assert.ErrorIs(t, err, errors.NotValid)
				assert.ErrorContains(t, err, "schema_vers")
				return
			}
			require.NoError(t, err)
			if c.asked {
				assert.Equal(t, kubecontrol.Request{User: user, Group: group, Schemas: c.schemas}, request)
			}
		})
	}
}

func TestCredsAlwaysHaveTheFourRequiredFields(t *testing.T) {
	creds := kubecontrol.Creds{
		"system:node:n1": {Scope: "w/0", Client: "c", Kubelet: "k", Proxy: "p"},
		"csi/0":          {Scope: "csi/0", Client: "c", Kubelet: "c", Proxy: "c", SecretID: "secret:1", Revision: "2"},
	}
	assert.Equal(t, `{"csi/0":{"client_token":"","kubelet_token":"","proxy_token":"","scope":"csi/0","secret-id":"secret:1","muster-revision":"2"},`+
		`"system:node:n1":{"client_token":"c","kubelet_token":"k","proxy_token":"p","scope":"w/0"}}`, creds.Encode())
	assert.Equal(t, "{}", kubecontrol.Creds(nil).Encode())
}

func TestDecodeCreds(t *testing.T) {
	creds, err := kubecontrol.DecodeCreds(`{"u": {"client_token": "admin::A", "kubelet_token": "w/0::B", "proxy_token": "p::C", "scope": "w/0", "other": 1}}`)
	require.NoError(t, err)
	assert.Equal(t, kubecontrol.Creds{"u": {Scope: "w/0", Client: "admin::A", Kubelet: "w/0::B", Proxy: "p::C"}}, creds)

	creds = kubecontrol.Creds{"a \"<b>\"\n": {Scope: "w/0", SecretID: "secret:1", Revision: "2"}}
	again, err := kubecontrol.DecodeCreds(creds.Encode())
	require.NoError(t, err)
	assert.Equal(t, creds, again)

	creds, err = kubecontrol.DecodeCreds("")
	require.NoError(t, err)
	assert.Empty(t, creds)

	_, err = kubecontrol.DecodeCreds(`{"u": {"client_token": 987654321}}`)
	require.ErrorIs(t, err, errors.NotValid)
	assert.NotContains(t, err.Error(), "987654321")
}

func TestSecretHasTheKeysThatARequirerReads(t *testing.T) {
	assert.Equal(t, "csi/0-creds", kubecontrol.SecretLabel("csi/0"))
	assert.Equal(t,
		hooktool.Bag{"client-token": "c", "kubelet-token": "k", "proxy-token": "p", "endpoint": "kube-control"},
		kubecontrol.SecretContent(kubecontrol.Entry{Client: "c", Kubelet: "k", Proxy: "p", SecretID: "secret:1"}))
}

func TestSettingsUseTheEncodingOfEachKey(t *testing.T) {
	settings := kubecontrol.Settings{
		APIEndpoints: []string{"https://[fd00::2]:6443", "https://10.0.0.1:6443"},
		ClusterName:  "kubernetes-abc",
		DefaultCNI:   "calico",
		DNS:          kubedns.Service{Address: "10.152.183.10", Domain: "cluster.local", Port: 53},
		Registry:     "registry.example:443/cdk",
		Labels:       []string{"b=", "a=1", "b="},
		Taints:       []string{"a:NoSchedule"},

		ExternalCloud: true,
	}
	assert.Equal(t, hooktool.Bag{
		"api-endpoints":     `["https://10.0.0.1:6443", "https://[fd00::2]:6443"]`,
		"cluster-tag":       "kubernetes-abc",
		"default-cni":       `"calico"`,
		"domain":            "cluster.local",
		"enable-kube-dns":   "True",
		"has-xcp":           "true",
		"labels":            `["a=1", "b="]`,
		"port":              "53",
		"registry-location": "registry.example:443/cdk",
		"sdn-ip":            "10.152.183.10",
		"taints":            `["a:NoSchedule"]`,
	}, settings.Bag())

	assert.Subset(t, kubecontrol.Settings{}.Bag(), hooktool.Bag{
		"default-cni": `""`, "enable-kube-dns": "False", "has-xcp": "false", "labels": "[]", "taints": "[]", "sdn-ip": "",
	})
}

func BenchmarkEncodeCreds(b *testing.B) {
	for _, size := range []int{50, 5000} {
		creds := kubecontrol.Creds{}
		for i := range size {
			value := token.Value(fmt.Sprintf("muster_%012x_%043d", i, i))
			creds[fmt.Sprintf("system:node:n%d", i)] = kubecontrol.Entry{Scope: fmt.Sprintf("w/%d", i), Client: value, Kubelet: value, Proxy: value}
		}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				creds.Encode()
			}
		})
	}
}
