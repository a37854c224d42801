package scenario_test

import (
	"net/http"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/machine"
)

const (
	corpZone  = `corp.test:53 { forward . 192.0.2.53 }`
	customDNS = `{"metadata":{"name":"coredns-custom"},"data":{"corp.server":"` + corpZone + `"}}`
)

func configure(c *cluster.Cluster, option, value string) {
	c.App.SetConfig(map[string]string{option: value})
	c.Settle()
}

func makeService(c *cluster.Cluster, name, address string) {
	c.MustAdmin(http.MethodPost, path.Dir(dnsServicePath), `{"metadata":{"name":"`+name+`"},"spec":{"clusterIP":"`+address+`","ports":[{"port":80}]}}`, nil)
}

func attachKubernetes(t *testing.T, c *cluster.Cluster, version string) {
	tarball, err := machine.KubernetesResource(version)
	require.NoError(t, err)
	c.Attach("kubernetes", tarball)
	c.Settle()
}

func TestAnEditToClusterDNSIsUndoneAloudAndHasAPlace(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full})
	cp := c.Leader()
	c.MustAdmin(http.MethodPost, path.Dir(dnsConfigPath), customDNS, nil)
	custom := objectText(c, dnsConfigPath+"-custom")
	assert.Empty(t, apiWrites(c.UpdateStatus()))
	assert.Contains(t, objectText(c, dnsConfigPath), "import /etc/coredns-custom/*.server")
	assert.Contains(t, objectText(c, dnsDeploymentPath), `"configMap":{"name":"coredns-custom"`)

	const edited = `"data":{"Corefile":"` + corpZone + `"}}`
	for name, edit := range map[string]func(){
		"patched": func() { c.MustAdmin(http.MethodPatch, dnsConfigPath, `{`+edited, nil) },
		"replaced": func() {
			c.MustAdmin(http.MethodPut, dnsConfigPath, `{"metadata":{"name":"coredns","labels":{"app.kubernetes.io/managed-by":"muster"}},`+edited, nil)
		},
		"patched as an option changes": func() {
			c.MustAdmin(http.MethodPatch, dnsConfigPath, `{`+edited, nil)
			configure(c, "dns_domain", "k8s.corp.test")
		},
	} {
		c.Advance(day)
		c.UpdateStatus()
		require.NotContains(t, cp.Status.Message, "undid", name)
		edit()
		c.UpdateStatus()
		assert.NotContains(t, objectText(c, dnsConfigPath), corpZone, name)
		assert.Contains(t, cp.Status.Message, "undid an edit to configmap/coredns: put zones and forwarders in ConfigMap coredns-custom", name)
		assert.Contains(t, string(cp.ReadFile(host.StateDir+"/undone/ConfigMap.coredns.json")), corpZone, name)
	}
	configure(c, "dns-provider", "none")
	assert.Equal(t, custom, objectText(c, dnsConfigPath+"-custom"))
}

func TestWhatPodsWereToldOfDNSStaysTrue(t *testing.T) {
	t.Parallel()
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Units: 2})
	makeService(c, "early", "10.152.183.10")
	worker := c.AddPool("vm", 1).Worker(0)
	c.Settle()
	address := worker.Control.DNSAddress
	require.NotEmpty(t, address)
	c.MustAdmin(http.MethodDelete, path.Dir(dnsServicePath)+"/early", "", nil)
	stillTrue := func() {
		t.Helper()
		assert.Contains(t, objectText(c, dnsServicePath), `"clusterIP":"`+address+`"`)
		assert.Equal(t, address, worker.Control.DNSAddress)
		assert.Empty(t, apiWrites(c.UpdateStatus()))
	}
	stillTrue()

	configure(c, "dns-provider", "none")
	c.Leader().Remove()
	c.Settle()
	configure(c, "dns-provider", "auto")
	stillTrue()
	assert.NotContains(t, c.Leader().Status.Message, "deleted")

	c.MustAdmin(http.MethodDelete, dnsServicePath, "", nil)
	makeService(c, "squatter", address)
	c.UpdateStatus()
	assertUnitSays(t, c.Leader(), hooktool.Blocked, "cannot give Service kube-dns its address "+address+" back")
	assert.Equal(t, address, worker.Control.DNSAddress)
	c.MustAdmin(http.MethodDelete, path.Dir(dnsServicePath)+"/squatter", "", nil)
	c.UpdateStatus()
	stillTrue()
	assertUnitSays(t, c.Leader(), hooktool.Active, "made the deleted service/kube-dns again")

	deployment := objectText(c, dnsDeploymentPath)
	configure(c, "dns_domain", "k8s.corp.test")
	assert.Contains(t, objectText(c, dnsConfigPath), "suffix .svc.cluster.local. .svc.k8s.corp.test. ")
	assert.Equal(t, deployment, objectText(c, dnsDeploymentPath))
}

func TestCoreDNSFollowsKubernetes(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full, Config: map[string]string{"image-registry": "r.example"}})
	assert.Contains(t, objectText(c, dnsDeploymentPath), `"r.example/coredns/coredns:v1.12.1"`)
	attachKubernetes(t, c, "v1.35.0")
	assert.Contains(t, objectText(c, dnsDeploymentPath), `"r.example/coredns/coredns:v1.13.1"`)

	c.MustAdmin(http.MethodPatch, dnsDeploymentPath+"/status", `{"status":{"conditions":[{"type":"Progressing","status":"False"}]}}`, nil)
	c.UpdateStatus()
	assertUnitSays(t, c.Leader(), hooktool.Active, "new CoreDNS pods do not start")
	configure(c, "coredns-image", "mirror.example:5000/dns:1")
	assert.Contains(t, objectText(c, dnsDeploymentPath), `"mirror.example:5000/dns:1"`)
	assert.NotContains(t, c.Leader().Status.Message, "undid")
}

func TestDNSOfTheStockCharmIsReplacedOnceItFallsShort(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*testing.T, *cluster.Cluster){
		"a zone": func(_ *testing.T, c *cluster.Cluster) {
			c.MustAdmin(http.MethodPost, path.Dir(dnsConfigPath), customDNS, nil)
		},
		"an upgrade": func(t *testing.T, c *cluster.Cluster) { attachKubernetes(t, c, "v1.35.0") },
	} {
		t.Run(name, func(t *testing.T) {
			c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Config: map[string]string{"image-registry": "old.example"}})
			installDNS(c, `{"cdk-addons":"true"}`)
			c.Settle()
			require.Contains(t, objectText(c, dnsDeploymentPath), "coredns:1.8.0")
			change(t, c)
			c.UpdateStatus()
			assert.Contains(t, objectText(c, dnsConfigPath), "import /etc/coredns-custom/")
			assert.Contains(t, objectText(c, dnsDeploymentPath), "coredns:v1.1")
			assert.Contains(t, objectText(c, dnsServicePath), `"clusterIP":"10.152.183.77"`)
			assert.NotContains(t, c.Leader().Status.Message, "undid")
			assert.Empty(t, apiWrites(c.UpdateStatus()))
		})
	}
}
