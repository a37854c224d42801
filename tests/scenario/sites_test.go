package scenario_test

import (
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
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

func TestTheServicesFollowTheModelsProxy(t *testing.T) {
	for name, snaps := range map[string]bool{"tarball": false, "snaps": true} {
		t.Run(name, func(t *testing.T) { followTheProxy(t, snaps) })
	}
}

func followTheProxy(t *testing.T, snaps bool) {
	const squid, variables = "http://ann:hunter2@squid.corp.test:3128", host.StateDir + "/environment/kube-apiserver"
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full, Snaps: snaps, Config: map[string]string{"authn-webhook-endpoint": "https://auth.corp.test"}})
	cp := c.Leader()
	restarted := func(change func()) (services []string) {
		before := cp.Machine.AllStarts()
		change()
		c.Settle()
		c.UpdateStatus()
		for unit, starts := range cp.Machine.AllStarts() {
			if starts != before[unit] {
				services = append(services, strings.Split(strings.TrimPrefix(unit, "snap."), ".")[0])
			}
		}
		return services
	}
	set := func(proxy, direct string) []string {
		return restarted(func() {
			c.HookEnv = map[string]string{"JUJU_CHARM_HTTPS_PROXY": proxy, "JUJU_CHARM_NO_PROXY": direct}
		})
	}
	callers := []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"}
	assert.Empty(t, set("", "127.0.0.1,localhost,::1"), "that is Juju's default")

	assert.ElementsMatch(t, callers, set(squid, ""))
	assert.Contains(t, string(cp.ReadFile(variables)), `HTTPS_PROXY="`+squid+`"`)
	assert.Equal(t, "https://auth.corp.test\n"+squid, string(cp.ReadFile(host.ForwardFile)))
	assert.Empty(t, cluster.Changes(cp.UpdateStatus()))
	assert.Empty(t, restarted(func() { c.AddPool("metal", 2) }))

	assert.Empty(t, set("http://ann:hunter2%@squid", ""))
	assertUnitSays(t, cp, hooktool.Blocked, "cannot use the model's https-proxy")
	assert.NotContains(t, c.Describe(), "hunter2")

	assert.ElementsMatch(t, callers, set(squid, ".corp.test"))
	assert.Equal(t, "https://auth.corp.test\ndirect", string(cp.ReadFile(host.ForwardFile)))
	assert.ElementsMatch(t, callers, set(squid, ""))
	configure(c, "authn-webhook-endpoint", "https://198.51.100.7")
	assert.Equal(t, "https://198.51.100.7\n"+squid, string(cp.ReadFile(host.ForwardFile)))
	c.Calico.CIDR = "198.51.100.0/24"
	c.UpdateStatus()
	assert.Equal(t, "https://198.51.100.7\ndirect", string(cp.ReadFile(host.ForwardFile)), "it is a pod's address")

	configure(c, "api-extra-args", "etcd-servers-overrides=/events#https://e1.corp.test:2379;https://e2.corp.test:2379")
	assert.Contains(t, string(cp.ReadFile(variables)), ",e1.corp.test,e2.corp.test,")

	assert.ElementsMatch(t, callers, set("", ""))
	_, err := os.Stat(cp.Host.Path(variables))
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestAManifestCanHoldAKindAndItsFirstObject(t *testing.T) {
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full})
	results := c.MustRun("apply-manifest", juju.Params{"json": `
{apiVersion: farm.test/v1, kind: Goose, metadata: {name: first}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: geese.farm.test}
spec:
  group: farm.test
  scope: Cluster
  names: {kind: Goose, plural: geese}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`})
	assert.Equal(t, "customresourcedefinition.apiextensions.k8s.io/geese.farm.test created\ngoose.farm.test/first created\n", results["output"])
	assert.NotEmpty(t, objectText(c, "/apis/farm.test/v1/geese/first"))
}

func TestControlPlaneNodesSayWhereTheyAre(t *testing.T) {
	const zone, cloud = "topology.kubernetes.io/zone", "juju.io/cloud"
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Units: 2})
	c.HookEnv = map[string]string{"JUJU_AVAILABILITY_ZONE": "north"}
	first, second := c.CP(0), c.CP(1)
	second.WriteFile("/sys/devices/virtual/dmi/id/sys_vendor", []byte("VMware, Inc.\n"))
	registerNode(c, first.Hostname, `,"labels":{"`+zone+`":"the-clouds-own","old":"x"}`)
	registerNode(c, second.Hostname, "")
	c.Settle()
	labels := func(cp *cluster.ControlPlane) map[string]string { return readNode(c, cp.Hostname).Labels }
	assert.Subset(t, labels(second), map[string]string{zone: "north", cloud: "vsphere"})
	assert.Equal(t, "the-clouds-own", labels(first)[zone])
	assert.NotContains(t, labels(first), cloud)

	vm := c.AddPool("vm", 1)
	c.App.SetConfig(map[string]string{"labels": "tier=gold old=y- " + zone + "=-"})
	c.Settle()
	assertUnitSays(t, c.Leader(), hooktool.Active, "")
	assert.NotContains(t, labels(first), "old")
	assert.NotContains(t, labels(second), zone)
	assert.Equal(t, `["tier=gold"]`, vm.Relation.UnitBag(first.Unit)["labels"])
	assert.Empty(t, apiWrites(c.UpdateStatus()))
	assert.NotContains(t, c.Leader().Status.Message, "undid")

	c.MustAdmin(http.MethodPatch, nodesPath+second.Hostname, `{"metadata":{"labels":{"tier":"tin"}}}`, nil)
	c.UpdateStatus()
	assert.Equal(t, "gold", labels(second)["tier"])
	assertUnitSays(t, c.Leader(), hooktool.Active, "undid an edit to the labels or taints of Node "+second.Hostname)
}
