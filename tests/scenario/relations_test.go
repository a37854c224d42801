package scenario_test

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/pki"
)

func requireUnitsActive(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	for _, cp := range c.ControlPlanes() {
		require.Equal(t, hooktool.Active, cp.Status.State, "%s: %s", cp, cp.Status.Message)
	}
}

func assertUnitSays(t *testing.T, cp *cluster.ControlPlane, state hooktool.State, text string) {
	t.Helper()
	assert.Equal(t, state, cp.Status.State, cp.Status.Message)
	assert.Contains(t, cp.Status.Message, text)
}

func servingCertificate(t *testing.T, cp *cluster.ControlPlane) *x509.Certificate {
	t.Helper()
	block, _ := pem.Decode(cp.ReadFile(host.ServerCert))
	require.NotNil(t, block)
	cert, err := x509.ParseCertificate(block.Bytes)
	require.NoError(t, err)
	return cert
}

// flagsOf returns the command line of one of a unit's services.
func flagsOf(cp *cluster.ControlPlane, service string) string {
	return strings.Join(cp.Machine.Command(service), " ")
}

func TestStatusGivesTheCommandForEachMissingRelation(t *testing.T) {
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full, Without: []string{"easyrsa", "etcd", "containerd", "calico"}})
	for _, missing := range []struct {
		command string
		add     func()
	}{
		{"juju integrate cp:certificates easyrsa:client", c.AddEasyRSA},
		{"juju integrate cp:etcd etcd:db", c.AddEtcd},
		{"juju integrate cp:cni calico", c.AddCalico},
		{"juju integrate cp:container-runtime containerd:containerd", c.AddContainerd},
	} {
		assertUnitSays(t, c.Leader(), hooktool.Blocked, missing.command)
		missing.add()
		c.Settle()
		assert.NotContains(t, c.Leader().Status.Message, missing.command)
	}
	requireUnitsActive(t, c)
	assert.Equal(t, "rocks.canonical.com:443/cdk/pause:3.9", c.Containerd.SandboxImage)
}

func TestServerCertificateCoversEveryWayIn(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Config: map[string]string{
		"extra_sans": "api.example 2001:db8::1", "loadbalancer-ips": "192.0.2.77",
		"service-cidr": "10.96.0.0/16,fd00:96::/112", "dns_domain": "k8s.example",
	}})
	c.AddBalancer()
	c.Settle()
	requireUnitsActive(t, c)
	cp := c.Leader()
	fullName, err := cp.Host.FullName()
	require.NoError(t, err)
	for _, name := range []string{
		"127.0.0.1", cp.Address(), cp.Hostname, fullName, cluster.BalancerAddress, "192.0.2.77", "api.example", "2001:db8::1",
		"10.96.0.1", "fd00:96::1", "kubernetes", "kubernetes.k8s.example", "kubernetes.default.svc.k8s.example",
	} {
		assert.NoError(t, servingCertificate(t, cp).VerifyHostname(name))
	}
}

func TestTheOldCertificateServesUntilTheCAReissues(t *testing.T) {
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full})
	cp, easyrsa := c.Leader(), c.Application("easyrsa").Leader()
	relation := c.App.Relations("certificates")[0]
	old, asked := cp.ReadFile(host.ServerCert), relation.UnitBag(cp.Unit)

	easyrsa.Pause()
	c.App.SetConfig(map[string]string{"extra_sans": "api.example"})
	cp.SetAddress("10.9.9.9")
	c.Settle()
	assertUnitSays(t, cp, hooktool.Waiting, "certificate that covers 10.9.9.9, api.example")
	assert.Equal(t, old, cp.ReadFile(host.ServerCert))
	assert.True(t, cp.Machine.Active("kube-apiserver"))

	easyrsa.Resume()
	c.Settle()
	requireUnitsActive(t, c)
	assert.NoError(t, servingCertificate(t, cp).VerifyHostname("api.example"))
	assert.NoError(t, servingCertificate(t, cp).VerifyHostname("10.9.9.9"))
	assert.Subset(t, relation.UnitBag(cp.Unit), juju.Bag{"common_name": asked["common_name"], "certificate_name": asked["certificate_name"]})
}

func TestANewCAReplacesEveryCertificateAtOnce(t *testing.T) {
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full})
	ca, err := pki.NewCA("the next CA")
	require.NoError(t, err)
	c.EasyRSA.CA = ca
	c.UpdateStatus()
	assert.Equal(t, ca.Cert, c.Leader().ReadFile(host.CACert))
	assert.Equal(t, "the next CA", servingCertificate(t, c.Leader()).Issuer.CommonName)
}

func TestBadDataFromAPeerBlocksAndChangesNothing(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full})
	c.AddCoreDNS()
	c.Containerd.Nvidia = true
	worker := c.AddPool("metal", 1).Worker(0)
	c.Settle()
	c.UpdateStatus()
	cp := c.Leader()
	for _, bad := range []struct{ endpoint, peer, key, value, cause string }{
		{"certificates", "easyrsa", "ca", "not PEM", "CA certificate"},
		{"certificates", "easyrsa", "cp_0.server.key", "not PEM", "server certificate"},
		{"etcd", "etcd", "connection_string", "https://a:1 --b", "etcd/0"},
		{"etcd", "etcd", "client_key", "not PEM", "client_key"},
		{"dns-provider", "coredns", "port", "fifty-three", "coredns/0"},
		{"cni", "calico", "cni-conf-file", "../../passwd", "cni-conf-file"},
		{"cni", "calico", "cidr", "everything", "cidr"},
		{"container-runtime", "containerd", "socket", `"a b"`, "socket"},
	} {
		relation, peer := c.App.Relations(bad.endpoint)[0], c.Application(bad.peer).Units()[0]
		good, restarts := relation.UnitBag(peer), worker.Restarts
		relation.SetUnitBag(peer, juju.Bag{bad.key: bad.value})
		assert.Empty(t, cluster.Changes(c.Settle()...), bad.key)
		assertUnitSays(t, cp, hooktool.Blocked, bad.cause)

		relation.SetUnitBag(peer, good)
		assert.Empty(t, cluster.Changes(c.Settle()...), bad.key)
		requireUnitsActive(t, c)
		assert.Equal(t, restarts, worker.Restarts)
	}
}

func TestOneBadEtcdUnitDoesNotHideTheOthers(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full})
	c.Application("etcd").AddUnit()
	c.Settle()
	c.App.Relations("etcd")[0].SetUnitBag(c.Unit("etcd/0"), juju.Bag{"client_cert": "not PEM"})
	c.Settle()
	requireUnitsActive(t, c)
	assert.Equal(t, c.Etcd.Client.Cert, c.Leader().ReadFile(host.EtcdCert))
}

func TestTheDefaultNetworkFollowsTheRelationAndTheOptions(t *testing.T) {
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full})
	cp, relation := c.Leader(), c.App.Relations("cni")[0]
	link := cp.Host.Path("/etc/cni/net.d/01-default.conflist")
	target, err := os.Readlink(link)
	require.NoError(t, err)
	assert.Equal(t, "10-calico.conflist", target)
	assert.Contains(t, flagsOf(cp, "kube-controller-manager"), "--cluster-cidr="+cluster.PodCIDR)
	assert.Contains(t, flagsOf(cp, "kube-apiserver"), "--allow-privileged=true")
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(cp.ReadFile(host.AdminKubeconfig))), relation.UnitBag(cp.Unit)["kubeconfig-hash"])

	relation.SetUnitBag(c.Application("calico").Units()[0], juju.Bag{"cni-conf-file": "10-calico.conf"})
	c.Settle()
	assert.False(t, cp.Host.Exists("/etc/cni/net.d/01-default.conflist"))
	assert.True(t, cp.Host.Exists("/etc/cni/net.d/01-default.conf"))

	c.App.SetConfig(map[string]string{"default-cni": "flannel"})
	c.Settle()
	assertUnitSays(t, cp, hooktool.Blocked, "juju integrate cp:cni flannel")

	cp.WriteFile("/etc/cni/net.d/01-default.json", []byte("the operator's own"))
	c.App.SetConfig(map[string]string{"default-cni": "", "ignore-missing-cni": "true"})
	relation.Remove()
	c.Settle()
	requireUnitsActive(t, c)
	assert.False(t, cp.Host.Exists("/etc/cni/net.d/01-default.conf"))
	assert.True(t, cp.Host.Exists("/etc/cni/net.d/01-default.json"))
}

func TestNodeNameIsTheFQDNOnlyOnAWSWithAnExternalCloud(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Units: 2})
	aws, other := c.CP(0), c.CP(1)
	aws.Host.FQDN, other.Host.FQDN = "IP-10-0-0-1.ec2.internal", "other.example"
	aws.WriteFile("/sys/devices/virtual/dmi/id/sys_vendor", []byte("Amazon EC2\n"))
	worker := c.AddPool("metal", 1).Worker(0)
	c.Settle()
	assert.Contains(t, aws.Machine.Command("kubelet"), "--hostname-override="+aws.Hostname)
	assert.False(t, worker.Control.ExternalCloud)

	c.AddCloudProvider()
	c.Settle()
	assert.True(t, worker.Control.ExternalCloud)
	assert.Contains(t, aws.Machine.Command("kubelet"), "--hostname-override=ip-10-0-0-1.ec2.internal")
	assert.Contains(t, string(aws.ReadFile(host.TokenFile)), "system:node:ip-10-0-0-1.ec2.internal,")
	assert.Contains(t, other.Machine.Command("kubelet"), "--hostname-override="+other.Hostname)

	c.App.Relations("external-cloud-provider")[0].Remove()
	c.Settle()
	assert.False(t, worker.Control.ExternalCloud)
	assert.Contains(t, aws.Machine.Command("kubelet"), "--hostname-override="+aws.Hostname)
}

func TestTheAgentCanScrapeWithTheTokenItIsGiven(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full})
	agent := c.AddGrafanaAgent()
	c.Settle()
	cp := c.Leader()
	credentials := func() string {
		jobs := agent.Configs[cp.Name].ScrapeJobs
		require.Len(t, jobs, 11)
		assert.Equal(t, []string{fmt.Sprintf("localhost:%d", cp.Host.Ports.Metrics)}, jobs[8].StaticConfigs[0].Targets)
		assert.Equal(t, []string{fmt.Sprintf("localhost:%d", cp.Host.Ports.APIServer)}, jobs[0].StaticConfigs[0].Targets)
		return jobs[0].Authorization.Credentials
	}
	first := credentials()
	c.Eventually("the API server grants /metrics", func() bool {
		status, _ := cp.Do(token.Value(first), http.MethodGet, "/metrics", "")
		return status == http.StatusOK
	})
	status, _ := cp.Do(token.Value(first), http.MethodGet, "/api/v1/secrets", "")
	assert.Equal(t, http.StatusForbidden, status)
	assert.Contains(t, string(agent.Configs[cp.Name].MetricsAlertRules["groups"]), "MusterTokensOverdue")

	follower := c.AddControlPlane()
	c.Settle()
	assert.Len(t, agent.Configs[follower.Name].ScrapeJobs, 9, "only the leader scrapes kube-state-metrics")
	assert.Equal(t, agent.Configs[cp.Name].MetricsAlertRules, agent.Configs[follower.Name].MetricsAlertRules)
	assert.NotContains(t, agent.Configs[cp.Name].ScrapeJobs[9].StaticConfigs[0].Labels, "node")

	c.MustRun("revoke-tokens", juju.Params{"unit": cp.Name})
	c.Settle()
	assert.True(t, c.Refuses(token.Value(first)))
	assert.True(t, c.Accepts(token.Value(credentials())))
}

func TestWhatIsNotSupportedIsNamedInTheStatus(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Bare})
	cp := c.Leader()
	for endpoint, kind := range map[string]string{
		"ceph-client": "ceph-client", "openstack": "openstack-integration", "keystone-credentials": "keystone-credentials",
	} {
		peer := juju.MustParseCharm(fmt.Sprintf("name: peer\nprovides: {client: {interface: %s}}", kind))
		c.Deploy(endpoint, peer.With(func(*juju.Context) error { return nil }), 1)
		relation := c.Relate("cp:"+endpoint, endpoint+":client")
		c.Settle()
		assert.Contains(t, cp.Status.Message, "unsupported relations: "+endpoint)
		relation.Remove()
		c.Settle()
		assert.NotContains(t, cp.Status.Message, "unsupported")
	}
	c.App.SetConfig(map[string]string{"enable-dashboard-addons": "true"})
	c.Settle()
	assert.Contains(t, cp.Status.Message, "unsupported options: enable-dashboard-addons")
}
