package scenario_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
)

func TestABalancerIsGivenOnlyUnitsThatHaveBeenReady(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Units: 2})
	balancer, worker := c.AddBalancer(), c.AddPool("metal", 1).Worker(0)
	first, second := c.CP(0), c.CP(1)
	backends := func() []string { return balancer.Requests["api-server-internal"].Backends }
	first.APIDown, second.APIDown = true, true
	c.Settle()
	assert.Empty(t, balancer.Requests, "a request without backends stands for every unit")
	assert.Empty(t, worker.Control.APIEndpoints)

	first.APIDown = false
	c.UpdateStatus()
	assert.Equal(t, []string{first.Address()}, backends())
	second.APIDown = false
	c.UpdateStatus()
	assert.ElementsMatch(t, []string{first.Address(), second.Address()}, backends())
	assert.Equal(t, backends(), balancer.Requests["api-server-external"].Backends)

	first.Remove()
	c.Settle()
	assert.Equal(t, []string{second.Address()}, backends())
}

func TestTheOperatorsBalancerCanHaveAPort(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full})
	worker := c.AddPool("metal", 1).Worker(0)
	for front, bare := range map[string]string{"192.0.2.77:8443": "192.0.2.77", "[2001:db8::9]:8443": "2001:db8::9", "api.example:443": "api.example"} {
		c.App.SetConfig(map[string]string{"loadbalancer-ips": front + " 192.0.2.78"})
		c.Settle()
		assert.Equal(t, []string{"https://" + front}, worker.Control.APIEndpoints)
		assert.Contains(t, c.MustRun("get-kubeconfig", nil)["kubeconfig"], `"https://`+front+`"`)
		assert.NoError(t, servingCertificate(t, c.Leader()).VerifyHostname(bare))
	}
}

func TestASilentUnitOfARelatedApplicationDoesNotDecide(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full})
	dns, worker := c.AddCoreDNS(), c.AddPool("metal", 1).Worker(0)
	c.Settle()
	cp, later := c.Leader(), c.CA.Between(c.Now(), c.Now().Add(400*day))
	for _, name := range []string{"etcd", "coredns"} {
		c.Application(name).AddUnit()
		c.Settle()
		c.Unit(name + "/0").Pause()
	}

	var err error
	c.Etcd.Client, err = later.Client("etcd-client")
	require.NoError(t, err)
	c.Etcd.ConnectionString, dns.Address = "https://192.0.2.11:2379", "10.152.183.54"
	c.UpdateStatus()
	c.UpdateStatus()
	assert.Contains(t, flagsOf(cp, "kube-apiserver"), "--etcd-servers=https://192.0.2.10:2379,https://192.0.2.11:2379")
	assert.Equal(t, c.Etcd.Client.Cert, cp.ReadFile(host.EtcdCert))
	assert.Equal(t, "10.152.183.54", worker.Control.DNSAddress)
	assert.Empty(t, cluster.Changes(cp.UpdateStatus()))

	c.Unit("etcd/0").Resume()
	c.UpdateStatus()
	assert.Contains(t, flagsOf(cp, "kube-apiserver"), "--etcd-servers=https://192.0.2.11:2379 ")
}

func TestTheStatusWarnsBeforeACertificateExpiresAndBlocksOnceItHas(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Config: map[string]string{"token-ttl": "0"}})
	end := c.Now().Add(31 * day)
	c.EasyRSA.CA = c.CA.Between(c.Now().Add(-334*day), end)
	c.Settle()
	cp := c.Leader()
	assert.NotContains(t, cp.Status.Message, "certificate")

	c.Advance(29 * day)
	c.UpdateStatus()
	assertUnitSays(t, cp, hooktool.Active, "certificate /root/cdk/server.crt expires on "+end.Format(time.DateOnly))
	c.Advance(3 * day)
	c.UpdateStatus()
	assertUnitSays(t, cp, hooktool.Blocked, "certificate /root/cdk/server.crt expired on "+end.Format(time.DateOnly))
}
