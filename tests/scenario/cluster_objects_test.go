package scenario_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const (
	dnsServicePath    = "/api/v1/namespaces/kube-system/services/kube-dns"
	dnsConfigPath     = "/api/v1/namespaces/kube-system/configmaps/coredns"
	dnsDeploymentPath = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"
)

// installDNS makes a DNS service under the usual names, with the given labels.
func installDNS(c *cluster.Cluster, labels string) {
	for path, body := range map[string]string{
		dnsServicePath: `"spec":{"clusterIP":"10.152.183.77","selector":{"k8s-app":"kube-dns"},"ports":[{"port":53,"protocol":"UDP"}]}`,
		dnsConfigPath:  `"data":{"Corefile":".:53 {\n  kubernetes cluster.local in-addr.arpa\n}\n"}`,
		dnsDeploymentPath: `"spec":{"selector":{"matchLabels":{"k8s-app":"kube-dns"}},"template":{"metadata":{"labels":{"k8s-app":"kube-dns"}},
			"spec":{"containers":[{"name":"coredns","image":"old.example/coredns/coredns:1.8.0"}]}}}`,
	} {
		i := strings.LastIndex(path, "/")
		c.MustAdmin(http.MethodPost, path[:i], `{"metadata":{"name":"`+path[i+1:]+`","labels":`+labels+`},`+body+`}`, nil)
	}
}

func objectText(c *cluster.Cluster, path string) string {
	if status, body := c.Admin(http.MethodGet, path, ""); status == http.StatusOK {
		return string(body)
	}
	return ""
}

func dnsObjects(c *cluster.Cluster) []string {
	return []string{objectText(c, dnsServicePath), objectText(c, dnsConfigPath), objectText(c, dnsDeploymentPath)}
}

func TestWorkersGetTheBuiltInDNSUntilItIsTurnedOff(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full})
	vm := c.AddPool("vm", 1)
	c.Settle()
	address := vm.Relation.UnitBag(c.Leader().Unit)["sdn-ip"]
	require.NotEmpty(t, address)
	assert.Contains(t, objectText(c, dnsServicePath), `"clusterIP":"`+address+`"`)
	assert.Contains(t, objectText(c, dnsDeploymentPath), "rocks.canonical.com:443/cdk/coredns/coredns:")

	c.App.SetConfig(map[string]string{"dns-provider": "none"})
	c.Settle()
	assert.Equal(t, []string{"", "", ""}, dnsObjects(c))
	assert.Empty(t, vm.Relation.UnitBag(c.Leader().Unit)["sdn-ip"])
	assert.Empty(t, apiWrites(c.UpdateStatus()))
}

func TestDNSOfTheStockCharmStaysUntilAnOptionChanges(t *testing.T) {
	t.Parallel()
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Config: map[string]string{"image-registry": "old.example"}})
	installDNS(c, `{"cdk-addons":"true"}`)
	before := dnsObjects(c)
	vm := c.AddPool("vm", 1)
	c.Settle()
	assert.Equal(t, before, dnsObjects(c))
	assert.Equal(t, "10.152.183.77", vm.Relation.UnitBag(c.Leader().Unit)["sdn-ip"])

	c.App.SetConfig(map[string]string{"image-registry": "new.example", "dns_domain": "corp.example"})
	c.Settle()
	assert.Equal(t, before[0], objectText(c, dnsServicePath))
	assert.Contains(t, objectText(c, dnsConfigPath), "kubernetes corp.example ")
	assert.Contains(t, objectText(c, dnsDeploymentPath), `"image":"new.example/coredns/coredns:`)
	assert.Empty(t, apiWrites(c.UpdateStatus()))
}

func TestAnOperatorsOwnDNSIsNeverTouched(t *testing.T) {
	t.Parallel()
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full})
	installDNS(c, `{}`)
	before := dnsObjects(c)
	vm := c.AddPool("vm", 1)
	c.Settle()
	c.App.SetConfig(map[string]string{"dns-provider": "none"})
	c.Settle()
	assert.Equal(t, before, dnsObjects(c))
	assert.Equal(t, "10.152.183.77", vm.Relation.UnitBag(c.Leader().Unit)["sdn-ip"])
}

func TestAdmissionTrustsEachUnitThatIsThere(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full})
	trusted := func() string {
		var registration struct {
			Webhooks []struct{ ClientConfig struct{ CABundle []byte } }
		}
		c.MustAdmin(http.MethodGet, "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/muster-nodes", "", &registration)
		return string(registration.Webhooks[0].ClientConfig.CABundle)
	}
	added := c.AddControlPlane()
	c.Settle()
	for _, cp := range c.ControlPlanes() {
		assert.Contains(t, trusted(), string(cp.ReadFile(host.WebhookCert)))
	}
	assert.Empty(t, apiWrites([]*juju.Record{added.UpdateStatus()}))

	added.Remove()
	c.Settle()
	assert.Equal(t, string(c.Leader().ReadFile(host.WebhookCert)), trusted())
}

func TestUnitsWithOneHostNameAreWarnedOfTheirSharedLease(t *testing.T) {
	t.Parallel()
	c := cluster.Deploy(t, cluster.Options{Units: 3})
	c.Unit("cp/0").Hostname, c.Unit("cp/2").Hostname = "twin", "twin"
	c.Settle()
	assert.Contains(t, c.CP(0).Status.Message, "cp/0 and cp/2 share host name twin, and so one API server lease")
	assert.NotContains(t, c.CP(1).Status.Message, "share host name")
}

func TestListingShowsTheLeaseOfEachUnitsAPIServer(t *testing.T) {
	t.Parallel()
	hostname, err := os.Hostname()
	require.NoError(t, err)
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Units: 2})
	c.Unit("cp/1").Hostname = hostname // The one real API server runs on this machine.
	c.Settle()

	var listed string
	c.Eventually("the API server has its lease", func() bool {
		listed = c.MustRun("list-identities", nil)["control-plane"]
		return strings.Contains(listed, "apiserver-")
	})
	assert.Regexp(t, `cp/0 +\d+ +- +current\n`, listed)
	assert.Regexp(t, `cp/1 +\d+ +apiserver-[a-z2-7]{26} +current\n +lease-holder: apiserver-[a-z2-7]{26}_[-0-9a-f]{36}\n`, listed)
}

func TestNamespaceAndManifestActionsAnswerAsUpstream(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full})
	cp := c.Leader()
	require.Equal(t, hooktool.Active, cp.Status.State, cp.Status.Message)
	const builtIn = "default, kube-node-lease, kube-public, kube-system"
	assert.Equal(t, map[string]string{"namespaces": builtIn + "."}, cp.MustRun("namespace-list", nil))
	team := juju.Params{"name": "team"}
	assert.Equal(t, map[string]string{"namespaces": builtIn + ".", "msg": "Namespace team created."}, cp.MustRun("namespace-create", team))
	assert.Contains(t, cp.Run("namespace-create", team).Failure, "already exists")
	assert.Contains(t, cp.Run("namespace-create", juju.Params{"name": "My Team"}).Failure, "lower case alphanumeric")

	const settings = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"settings","namespace":"team"},"data":{"a":"$b %c"}}`
	assert.Equal(t, map[string]string{"summary": "Manifest applied.", "output": "configmap/settings created\n"},
		cp.MustRun("apply-manifest", juju.Params{"json": settings}))
	assert.Contains(t, objectText(c, "/api/v1/namespaces/team/configmaps/settings"), `"a":"$b %c"`)
	partly := cp.Run("apply-manifest", juju.Params{"json": `{"kind":"List","items":[` + settings + `,{"apiVersion":"v1","kind":"Nope","metadata":{"name":"n"}}]}`})
	assert.Equal(t, map[string]string{"summary": "Applied 1 of 2 objects.", "output": "configmap/settings unchanged\n"}, partly.Results)
	assert.Contains(t, partly.Failure, "no kind Nope")
	assert.Contains(t, cp.Run("apply-manifest", juju.Params{"json": `{"kind":`}).Failure, "cannot read the manifest")

	assert.Equal(t, map[string]string{"namespaces": builtIn + ", team.", "msg": "Namespace team deleted."}, cp.MustRun("namespace-delete", team))
	assert.Contains(t, objectText(c, "/api/v1/namespaces/team"), "Terminating")
	assert.Contains(t, cp.Run("namespace-delete", juju.Params{"name": ".."}).Failure, "does not exist")
	assert.Contains(t, cp.Run("namespace-delete", juju.Params{"name": "kube-system"}).Failure, "may not be deleted")

	cp.APIDown = true
	assert.Contains(t, cp.Run("namespace-list", nil).Failure, "connection refused")
}
