package kubecontrol_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/relation/kubedns"
)

type (
	view   = kubecontrol.View
	server = kubecontrol.Server
)

// running is what the leader of a healthy two-unit cluster sees.
func running() view {
	return view{
		ClusterName: "kubernetes-abc",
		Options:     &kubecontrol.Options{Domain: "cluster.local", CoreDNS: true, Registry: "registry.example"},
		BuiltinDNS:  new("10.152.183.10"),
		Units:       map[string]server{"cp/0": {URL: "https://a:6443", Served: true}, "cp/1": {URL: "https://b:6443", Served: true}},
	}
}

func TestPlanChangesOnlyWhatItMust(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*view)
		want   hooktool.Bag
	}{
		"nothing new":                     {change: func(*view) {}},
		"the API server is down":          {change: func(v *view) { v.BuiltinDNS = nil }},
		"the DNS Service is being remade": {change: func(v *view) { v.BuiltinDNS = new("") }},
		"an option is invalid":            {change: func(v *view) { v.Options = nil }},
		"a new leader has joined no peer": {change: func(v *view) { v.Units["cp/0"] = server{} }},
		"a new unit is still installing":  {change: func(v *view) { v.Units["cp/2"] = server{URL: "https://c:6443"} }},
		"a new balancer has not answered": {change: func(v *view) { v.BalancerDue = true }},
		"no unit is known":                {change: func(v *view) { v.Units = nil }},
		"a new unit serves": {
			func(v *view) { v.Units["cp/2"] = server{URL: "https://c:6443", Served: true} },
			hooktool.Bag{"api-endpoints": `["https://a:6443", "https://b:6443", "https://c:6443"]`},
		},
		"a unit moves": {
			func(v *view) { v.Units["cp/1"] = server{URL: "https://z:6443", Served: true} },
			hooktool.Bag{"api-endpoints": `["https://a:6443", "https://z:6443"]`},
		},
		"a unit leaves while an option is invalid": {
			func(v *view) { delete(v.Units, "cp/0"); v.Options = nil },
			hooktool.Bag{"api-endpoints": `["https://b:6443"]`},
		},
		"every unit is replaced by one that is not ready": {
			change: func(v *view) { v.Units = map[string]server{"cp/2": {URL: "https://c:6443"}} },
		},
		"every unit is replaced": {
			func(v *view) { v.Units = map[string]server{"cp/2": {URL: "https://c:6443", Served: true}} },
			hooktool.Bag{"api-endpoints": `["https://c:6443"]`},
		},
		"an external balancer": {
			func(v *view) { v.Balancers.External = "fd00::9" },
			hooktool.Bag{"api-endpoints": `["https://[fd00::9]:443"]`},
		},
		"both balancers": {
			func(v *view) { v.Balancers = kubecontrol.Balancers{Internal: "10.0.0.9", External: "lb.example"} },
			hooktool.Bag{"api-endpoints": `["https://10.0.0.9:6443"]`},
		},
		"the operator's own balancer": {
			func(v *view) { v.Options.Endpoint, v.Balancers.Internal = "https://vip:6443", "10.0.0.9" },
			hooktool.Bag{"api-endpoints": `["https://vip:6443"]`},
		},
		"DNS is turned off and gone": {
			func(v *view) { v.Options.CoreDNS, v.BuiltinDNS = false, new("") },
			hooktool.Bag{"sdn-ip": "", "enable-kube-dns": "False"},
		},
		"a DNS provider": {
			func(v *view) { v.ProvidedDNS = kubedns.Service{Address: "10.152.183.53", Port: 5353} },
			hooktool.Bag{"sdn-ip": "10.152.183.53", "port": "5353"},
		},
		"an external cloud": {func(v *view) { v.ExternalCloud = true }, hooktool.Bag{"has-xcp": "true"}},
	} {
		t.Run(name, func(t *testing.T) {
			before, err := kubecontrol.DecodePlan(kubecontrol.Plan{}.Next(running()).Encode())
			require.NoError(t, err)
			require.Equal(t, `["https://a:6443", "https://b:6443"]`, before.Keys["api-endpoints"])
			v := running()
			c.change(&v)
			after := before.Next(v)

			var changed hooktool.Bag
			for key, value := range after.Keys {
				if before.Keys[key] != value {
					if changed == nil {
						changed = hooktool.Bag{}
					}
					changed[key] = value
				}
			}
			assert.Equal(t, c.want, changed)
			assert.Len(t, after.Keys, len(before.Keys))
			assert.Equal(t, after.Encode(), after.Next(v).Encode(), "a second look changes nothing")
		})
	}
}

func TestUnitsThatStartTogetherAreListedAsEachIsReady(t *testing.T) {
	v := running()
	v.Units = map[string]server{"cp/0": {URL: "https://a:6443"}, "cp/1": {URL: "https://b:6443"}}
	plan := kubecontrol.Plan{}.Next(v)
	assert.Empty(t, plan.Keys)

	v.Units["cp/0"] = server{URL: "https://a:6443", Served: true}
	assert.Equal(t, `["https://a:6443"]`, plan.Next(v).Keys["api-endpoints"])
}

func TestFirstPlanWaitsForWhatWouldChangeIt(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*view)
		held   bool
	}{
		"an invalid option":         {func(v *view) { v.Options = nil }, true},
		"no address":                {func(v *view) { v.Units = map[string]server{"cp/0": {}} }, true},
		"a balancer yet to answer":  {func(v *view) { v.BalancerDue, v.Balancers.External = true, "lb" }, true},
		"only the external one due": {func(v *view) { v.BalancerDue, v.Balancers.Internal = true, "lb" }, false},
		"a balancer not needed":     {func(v *view) { v.BalancerDue, v.Options.Endpoint = true, "https://vip:6443" }, false},
		"no API server":             {func(v *view) { v.BuiltinDNS = nil }, false},
	} {
		t.Run(name, func(t *testing.T) {
			v := running()
			c.change(&v)
			assert.Equal(t, c.held, len(kubecontrol.Plan{}.Next(v).Keys) == 0)
		})
	}
}

func TestDecodePlanRefusesOtherText(t *testing.T) {
	_, err := kubecontrol.DecodePlan(`{"keys": []}`)
	assert.ErrorContains(t, err, "cannot read the kube-control plan")
}
