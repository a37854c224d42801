package scenario_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// toldToWorkers returns the keys, other than creds and Juju's own, that every
// control-plane unit publishes to every pool. It fails the test unless they agree.
func toldToWorkers(t *testing.T, c *cluster.Cluster) juju.Bag {
	t.Helper()
	var agreed juju.Bag
	for _, relation := range c.App.Relations("kube-control") {
		for _, cp := range c.ControlPlanes() {
			bag := relation.UnitBag(cp.Unit)
			for _, key := range []string{"creds", "ingress-address", "private-address", "egress-subnets"} {
				delete(bag, key)
			}
			if agreed == nil {
				agreed = bag
			}
			require.Equal(t, agreed, bag, "%s on %s", cp, relation)
		}
	}
	require.NotEmpty(t, agreed)
	return agreed
}

// holdWorkersStill runs disturb, and fails the test if any hook meanwhile changes what workers are told.
func holdWorkersStill(t *testing.T, c *cluster.Cluster, disturb func()) {
	t.Helper()
	before, start := toldToWorkers(t, c), len(c.History)
	disturb()
	c.Settle()
	for _, record := range c.History[start:] {
		for _, write := range record.Writes {
			for _, key := range write.Keys {
				if _, shared := before[key]; shared && record.Unit.Application == c.App {
					t.Errorf("%s wrote %s on %s", record, key, write.Target)
				}
			}
		}
	}
	assert.Equal(t, before, toldToWorkers(t, c))
}

func apiURLs(units ...*cluster.ControlPlane) []string {
	var urls []string
	for _, cp := range units {
		urls = append(urls, "https://"+cp.Address()+":6443")
	}
	return urls
}

func TestWorkersAreToldTheSameThroughElectionsOutagesAndBadOptions(t *testing.T) {
	for name, balanced := range map[string]bool{"with a balancer": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Units: 3})
			endpoints := apiURLs(c.ControlPlanes()...)
			if balanced {
				c.AddBalancer()
				endpoints = []string{"https://" + cluster.BalancerAddress + ":6443"}
			}
			worker := c.AddPool("metal", 1).Worker(0)
			c.AddPool("vm", 1)
			c.Settle()
			assert.ElementsMatch(t, endpoints, worker.Control.APIEndpoints)
			require.NotEmpty(t, worker.Control.DNSAddress)

			holdWorkersStill(t, c, c.CP(1).Elect)
			holdWorkersStill(t, c, func() {
				for _, cp := range c.ControlPlanes() {
					cp.APIDown = true
				}
				c.UpdateStatus()
				c.CP(2).Elect()
			})
			holdWorkersStill(t, c, func() {
				c.App.SetConfig(map[string]string{"register-with-taints": "no-effect"})
				c.Settle()
				c.CP(0).Elect()
			})

			told := toldToWorkers(t, c)
			late := c.AddPool("late", 1).Worker(0)
			c.Settle()
			assert.NoError(t, late.Waiting, "a new pool is served while the option is invalid")
			assert.Equal(t, told, toldToWorkers(t, c))

			c.App.SetConfig(map[string]string{"image-registry": "registry.example"})
			c.Settle()
			told["registry-location"] = "registry.example"
			assert.Equal(t, told, toldToWorkers(t, c), "a valid option takes effect beside the invalid one")
		})
	}
}

func TestWorkersAreSentOnlyToUnitsThatServe(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Units: 2})
	worker := c.AddPool("metal", 1).Worker(0)
	c.Settle()
	first, second := c.CP(0), c.CP(1)

	third := c.AddControlPlane()
	third.APIDown = true
	// It leads before it has joined a single peer.
	third.Elect()
	c.Settle()
	assert.ElementsMatch(t, apiURLs(first, second), worker.Control.APIEndpoints)

	third.APIDown = false
	c.UpdateStatus()
	assert.ElementsMatch(t, apiURLs(first, second, third), worker.Control.APIEndpoints)

	first.Remove()
	c.Settle()
	assert.ElementsMatch(t, apiURLs(second, third), worker.Control.APIEndpoints)

	third.Remove()
	c.Settle()
	assert.Equal(t, apiURLs(second), worker.Control.APIEndpoints, "the leader itself has left")
	toldToWorkers(t, c)
}

func TestABalancerKeepsItsRequestAndItsLastAddress(t *testing.T) {
	t.Parallel()
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Bare, Units: 2})
	balancer := c.AddBalancer()
	worker := c.AddPool("metal", 1).Worker(0)
	c.Settle()
	require.Empty(t, balancer.Skipped)
	internal, external := c.App.Relations("loadbalancer-internal")[0], c.App.Relations("loadbalancer-external")[0]
	request := internal.AppBag(c.App)

	holdWorkersStill(t, c, func() {
		balancer.Failure = "out of quota"
		c.CP(1).Elect()
		c.UpdateStatus()
	})
	assert.Equal(t, request, internal.AppBag(c.App))
	for _, cp := range c.ControlPlanes() {
		assertUnitSays(t, cp, hooktool.Blocked, `loadbalancer-internal: cannot get an address: the provider says "out of quota"`)
	}

	internal.Remove()
	c.Settle()
	assert.Equal(t, []string{"https://" + cluster.BalancerAddress + ":443"}, worker.Control.APIEndpoints)
	external.Remove()
	c.Settle()
	assert.ElementsMatch(t, apiURLs(c.ControlPlanes()...), worker.Control.APIEndpoints)
	c.App.SetConfig(map[string]string{"loadbalancer-ips": "2001:db8::9 192.0.2.1"})
	c.Settle()
	assert.Equal(t, []string{"https://[2001:db8::9]:6443"}, worker.Control.APIEndpoints)
}

func TestADNSProviderTakesThePlaceOfTheBuiltInService(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Units: 2})
	worker := c.AddPool("metal", 1).Worker(0)
	c.Settle()
	builtin := worker.Control.DNSAddress

	dns := c.AddCoreDNS()
	*dns = charms.CoreDNS{Address: cluster.CoreDNSAddress, Domain: "corp.example", Port: "5353"}
	c.Settle()
	assert.Subset(t, toldToWorkers(t, c), juju.Bag{"sdn-ip": cluster.CoreDNSAddress, "domain": "corp.example", "port": "5353"})
	assert.NoError(t, servingCertificate(t, c.CP(1)).VerifyHostname("kubernetes.default.svc.corp.example"))
	assert.Contains(t, string(c.CP(1).ReadFile("/root/cdk/kubelet/config.yaml")), cluster.CoreDNSAddress)

	holdWorkersStill(t, c, c.Application("coredns").Leader().Remove)
	assertUnitSays(t, c.CP(1), hooktool.Waiting, "dns-provider")

	c.App.Relations("dns-provider")[0].Remove()
	c.Settle()
	assert.Subset(t, toldToWorkers(t, c), juju.Bag{"sdn-ip": builtin, "domain": "cluster.local", "port": "53"})

	c.App.SetConfig(map[string]string{"dns-provider": "none"})
	c.Settle()
	assert.NotContains(t, toldToWorkers(t, c), "sdn-ip")
	assert.False(t, worker.Control.DNSEnabled)
}

func TestALostPlanKeepsTheDNSAddressThatWorkersHold(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full})
	c.AddPool("metal", 1)
	c.Settle()
	c.Leader().APIDown = true
	for _, damage := range []string{"", "{"} {
		holdWorkersStill(t, c, func() {
			c.Peers().SetAppBag(c.App, juju.Bag{"muster-kube-control": damage})
			c.UpdateStatus()
		})
	}
}
