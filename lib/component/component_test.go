package component_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/relation/etcd"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/tests/pki"
)

// newCluster returns a cluster whose API server has had its files written.
func newCluster(t *testing.T, root string) (component.Cluster, component.APIServer) {
	t.Helper()
	ca, err := pki.NewCA("easyrsa")
	require.NoError(t, err)
	pair, err := ca.Server("cp-0", host.Loopback)
	require.NoError(t, err)
	taints, err := label.ParseTaints("node-role.kubernetes.io/control-plane:NoSchedule a=b:NoExecute")
	require.NoError(t, err)
	c := component.Cluster{
		Host: &host.Host{Root: root, Ports: host.DefaultPorts()},
		Name: "kubernetes-test", PodCIDR: "192.168.0.0/16",
		Options: options.Cluster{
			ServiceCIDRs:       options.CIDRs{netip.MustParsePrefix("10.152.183.0/24")},
			AllowPrivileged:    options.PrivilegedAuto,
			AuthorizationModes: []string{"Node", "RBAC"},
			Taints:             taints,
		},
	}
	in := component.APIServer{
		Certificates: tlscerts.Set{CA: ca.Cert, ServerCert: pair.Cert, ServerKey: pair.Key, ClientCert: pair.Cert, ClientKey: pair.Key},
		Etcd:         etcd.Cluster{ConnectionString: "https://127.0.0.1:2379", CA: ca.Cert, Cert: pair.Cert, Key: pair.Key},
		Keys:         keyring.Inherit(pair.Key, nil), WebhookCerts: pair.Cert, AdvertiseAddress: "192.0.2.1",
	}
	require.NoError(t, service.WriteFiles(c.Host, apiServer(t, c, in).Files...))
	return c, in
}

func apiServer(t *testing.T, c component.Cluster, in component.APIServer) service.Spec {
	t.Helper()
	spec, err := c.APIServer(in)
	require.NoError(t, err)
	return spec
}

// fileOf returns the content of the file that a flag names.
func fileOf(t *testing.T, c component.Cluster, spec service.Spec, flag string) []byte {
	t.Helper()
	at := slices.IndexFunc(spec.Files, func(f service.File) bool { return c.Host.Path(f.Path) == spec.Flags[flag] })
	require.NotEqual(t, -1, at, "no file for --%s", flag)
	return spec.Files[at].Data
}

func TestSharedCAIsNeitherAFrontProxyNorALogin(t *testing.T) {
	c, in := newCluster(t, t.TempDir())
	spec := apiServer(t, c, in)
	assert.NotEqual(t, in.Certificates.CA, fileOf(t, c, spec, "requestheader-client-ca-file"))
	assert.Equal(t, "front-proxy-client", spec.Flags["requestheader-allowed-names"])
	assert.NotEqual(t, in.Certificates.CA, fileOf(t, c, spec, "client-ca-file"))
}

func TestOptionalFilesBringTheirFlags(t *testing.T) {
	c, in := newCluster(t, t.TempDir())
	optional := []string{"audit-policy-file", "audit-webhook-config-file", "authorization-webhook-config-file"}
	c.Options.AuthorizationWebhookConfig = "authz" // The API server refuses it without its mode.
	for _, flag := range optional {
		assert.NotContains(t, apiServer(t, c, in).Flags, flag)
	}

	c.Options.AuthorizationModes = []string{"RBAC", "Webhook"}
	c.Options.AuditPolicy, c.Options.AuditWebhookConfig = "rules: [{level: None}]", "audit"
	spec := apiServer(t, c, in)
	for _, flag := range optional {
		assert.Contains(t, spec.Flags, flag)
	}
	assert.Equal(t, "authz", string(fileOf(t, c, spec, "authorization-webhook-config-file")))
	assert.Equal(t, "audit", string(fileOf(t, c, spec, "audit-webhook-config-file")))
}

func TestEveryKeyIsPrivateAndGoesWithTheUnit(t *testing.T) {
	c, in := newCluster(t, t.TempDir())
	keys := 0
	for _, file := range apiServer(t, c, in).Files {
		if strings.Contains(string(file.Data), "PRIVATE KEY") {
			keys++
			assert.EqualValues(t, 0o600, file.Mode, file.Path)
			assert.True(t, strings.HasPrefix(file.Path, host.StateDir) || slices.Contains(component.Credentials(), file.Path), file.Path)
		}
	}
	assert.Equal(t, 5, keys)
}

func TestAuditPolicyNeverRecordsATokenReviewsBody(t *testing.T) {
	const reviews = `resources: [{group: authentication.k8s.io, resources: [tokenreviews]}]`
	c, in := newCluster(t, t.TempDir())
	for rule, guard := range map[string]string{
		`{level: Request, users: [ann], omitStages: [Panic]}`:                         `{level: Metadata, users: [ann], omitStages: [Panic], ` + reviews + `}`,
		`{level: RequestResponse, resources: [{group: authentication.k8s.io}]}`:       `{level: Metadata, ` + reviews + `}`,
		`{level: Request, resources: [{group: "*", resources: ["*"]}]}`:               `{level: Metadata, ` + reviews + `}`,
		`{level: Request, ` + reviews + `}`:                                           `{level: Metadata, ` + reviews + `}`,
		`{level: None}`:                                                               ``,
		`{level: Request, nonResourceURLs: ["*"]}`:                                    ``,
		`{level: Request, resources: [{group: "", resources: [pods]}], verbs: [get]}`: ``,
	} {
		c.Options.AuditPolicy = "{kind: Policy, omitManagedFields: true, rules: [" + rule + "]}"
		want := "{kind: Policy, omitManagedFields: true, rules: [" + strings.TrimPrefix(guard+","+rule, ",") + "]}"
		assert.YAMLEq(t, want, string(fileOf(t, c, apiServer(t, c, in), "audit-policy-file")), rule)
	}
}

func TestExtraConfigMergesAtEveryDepth(t *testing.T) {
	c, _ := newCluster(t, t.TempDir())
	c.Options.KubeletConfig = options.ExtraConfig{
		"authentication": map[string]any{"webhook": map[string]any{"cacheTTL": "5s"}},
		"clusterDNS":     []any{"10.0.0.53"},
		"evictionHard":   map[string]any{"memory.available": `5% "$x"`},
	}
	spec, err := c.Kubelet(component.Node{Name: "cp-0", DNSAddress: "10.152.183.10"})
	require.NoError(t, err)
	var config struct {
		Authentication map[string]map[string]string
		ClusterDNS     []string          `yaml:"clusterDNS"`
		EvictionHard   map[string]string `yaml:"evictionHard"`
	}
	require.NoError(t, yaml.Unmarshal(fileOf(t, c, spec, "config"), &config))
	assert.Equal(t, map[string]map[string]string{
		"anonymous": {"enabled": "false"},
		"webhook":   {"cacheTTL": "5s"},
		"x509":      {"clientCAFile": c.Host.Path(host.CACert)},
	}, config.Authentication)
	assert.Equal(t, []string{"10.0.0.53"}, config.ClusterDNS)
	assert.Equal(t, `5% "$x"`, config.EvictionHard["memory.available"])
}

func TestKubeletFitsItsMachine(t *testing.T) {
	c, _ := newCluster(t, t.TempDir())
	config := func() string {
		spec, err := c.Kubelet(component.Node{Name: "cp-0"})
		require.NoError(t, err)
		return string(fileOf(t, c, spec, "config"))
	}
	assert.Contains(t, config(), "protectKernelDefaults: true")
	assert.NotContains(t, config(), "resolvConf")

	require.NoError(t, c.Host.Link("/etc/resolv.conf", "/run/systemd/resolve/stub-resolv.conf"))
	require.NoError(t, service.WriteFiles(c.Host, service.Public("/run/systemd/container", []byte("lxc"))))
	assert.Contains(t, config(), "protectKernelDefaults: true")
	assert.Contains(t, config(), "resolvConf: "+c.Host.Path("/run/systemd/resolve/resolv.conf"))
}
