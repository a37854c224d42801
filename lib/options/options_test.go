package options_test

import (
	"encoding/json"
	"maps"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/options"
)

type changes map[string]any

// configured returns the defaults of config.yaml with some options changed.
func configured(t testing.TB, changed changes) options.Raw {
	t.Helper()
	text, err := os.ReadFile("../../config.yaml")
	require.NoError(t, err)
	var config struct {
		Options map[string]struct{ Default any }
	}
	require.NoError(t, yaml.Unmarshal(text, &config))
	values := changes{}
	for name, option := range config.Options {
		values[name] = option.Default
	}
	maps.Copy(values, changed)
	require.Len(t, values, len(config.Options), "the test sets an option that does not exist")
	text, err = json.Marshal(values)
	require.NoError(t, err)
	var raw options.Raw
	require.NoError(t, json.Unmarshal(text, &raw))
	return raw
}

func cluster(t *testing.T, changed changes) options.Cluster {
	t.Helper()
	c, err := options.ParseCluster(configured(t, changed))
	require.NoError(t, err)
	return c
}

func TestDefaultsAreValid(t *testing.T) {
	raw := configured(t, nil)

	tokens, faults := options.ParseTokens(raw, options.Tokens{})
	require.Empty(t, faults)
	assert.Equal(t, options.Tokens{TTL: 720 * time.Hour, Overlap: 10 * time.Minute, Delivery: options.DeliveryAuto}, tokens)

	c := cluster(t, nil)
	assert.Equal(t, options.CIDRs{netip.MustParsePrefix("10.152.183.0/24")}, c.ServiceCIDRs)
	assert.Equal(t, []string{"Node", "RBAC"}, c.AuthorizationModes)
	assert.Equal(t, label.Set{"node-role.kubernetes.io/control-plane": ""}, c.Labels)
	assert.Equal(t, []string{"node-role.kubernetes.io/control-plane:NoSchedule"}, c.Taints.Strings())
	assert.Equal(t, "1048576", c.Sysctl["fs.inotify.max_user_watches"])
	assert.Equal(t, raw.AuditPolicy, c.AuditPolicy)
	assert.True(t, c.CoreDNS)
}

const (
	policyHeader  = "apiVersion: audit.k8s.io/v1\nkind: Policy\n"
	webhookConfig = "clusters: [{name: a, cluster: {server: 'https://authz.example.test'}}]"
)

func TestInvalidOptionIsNamedWithItsCure(t *testing.T) {
	for _, test := range []struct{ option, value, cure string }{
		{"token-ttl", "59m", "the minimum is 1h"},
		{"token-ttl", "30", "write 30d for days"},
		{"token-expiry", "strict", "use soft or hard"},
		{"rotation-overlap", "-1m", "such as 90d"},
		{"token-delivery", "", "use auto, secrets or databag"},

		{"channel", "1.35/stabel", "the risk is stable, candidate, beta or edge"},
		{"channel", "--dangerous", "write track/risk"},
		{"channel", "", "write track/risk"},
		{"service-cidr", "10.0.0.0", "such as 10.152.183.0/24"},
		{"service-cidr", "10.0.0.0/24,", "is not a CIDR"},
		{"service-cidr", "::ffff:10.0.0.0/120", "is not a CIDR"},
		{"service-cidr", "10.0.0.0/30", "use /29 or a wider range"},
		{"service-cidr", "10.0.0.0/24,10.1.0.0/24", "one IPv4 and one IPv6"},
		{"dns_domain", "", "such as cluster.local"},
		{"dns_domain", "a.local {\nforward", "such as cluster.local"},
		{"coredns-image", "https://registry.example/coredns", "it is not an image's name"},
		{"dns-provider", "kube-dns", "use auto, core-dns or none"},
		{"image-registry", "", "host[:port][/path]"},
		{"image-registry", "https://registry.example.test", "no scheme"},
		{"default-cni", "Calico CNI", "such as calico"},
		{"allow-privileged", "yes", "use auto, true or false"},
		{"extra_sans", "a.example.test,b.example.test", "separate entries with spaces"},
		{"loadbalancer-ips", "10.0.0.256", "neither an IP address nor a DNS name"},
		{"loadbalancer-ips", "https://10.0.0.1:6443", "with or without a port"},
		{"loadbalancer-ips", "10.0.0.1:65536", "with or without a port"},
		{"loadbalancer-ips", "lb.example:0", "with or without a port"},
		{"loadbalancer-ips", ":6443", "with or without a port"},
		{"loadbalancer-ips", "*.example.test", "neither an IP address nor a DNS name"},
		{"loadbalancer-ips", "fe80::1%eth0", "neither an IP address nor a DNS name"},
		{"ha-cluster-vip", "10.0.0.1/24", "neither an IP address nor a DNS name"},
		{"ha-cluster-dns", "a..b", "neither an IP address nor a DNS name"},
		{"enable-nvidia-plugin", "auto", "set it to false"},

		{"authn-webhook-endpoint", "http://auth.example.test", "HTTPS URL"},
		{"authn-webhook-endpoint", "https://", "HTTPS URL"},
		{"authorization-mode", "", "use Node, RBAC"},
		{"authorization-mode", "Node RBAC", "use Node, RBAC"},
		{"authorization-mode", "RBAC,rbac", "list it once"},
		{"authorization-mode", "Node,Webhook", "set the option authorization-webhook-config-file"},
		{"authorization-mode", "ABAC", "add authorization-policy-file"},
		{"authorization-webhook-config-file", "/etc/authz.yaml", "give the content itself"},
		{"audit-webhook-config", "kind: Config", "clusters[].cluster.server"},
		{"audit-policy", "kind: Policy", "apiVersion: audit.k8s.io/v1"},
		{"audit-policy", policyHeader, "add one"},
		{"audit-policy", policyHeader + "rules: [{level: None}, {level: All}]", `rule 2: "All" is not a level`},
		{"audit-policy", policyHeader + "rules: [{level: None, omitStages: [Start]}]", "RequestReceived"},
		{"audit-policy", policyHeader + "omitStages: [Start]\nrules: [{level: None}]", "RequestReceived"},
		{"audit-policy", policyHeader + "rules: [{level: None, users: ann}]", "line 3"},
		{"audit-policy", policyHeader + "rules: [{level: None, nonResourceURLs: [healthz]}]", "start it with /"},
		{"audit-policy", policyHeader + "rules: [{level: None, nonResourceURLs: [/a], namespaces: [a]}]", "split it in two"},
		{"audit-policy", policyHeader + "rules: [{level: None, resources: [{group: apps/v1}]}]", "without a version"},
		{"audit-policy", policyHeader + "rules: [{level: None, resources: [{resourceNames: [a]}]}]", "name the resources too"},

		{"labels", "role", "write key=value"},
		{"labels", "a=b:c", "use letters, digits"},
		{"register-with-taints", "a=b", "write key[=value]:Effect"},
		{"register-with-taints", "a:Never", "NoSchedule"},
		{"sysctl", "{kernel.panic: 10", "correct the YAML"},
		{"sysctl", "kernel.panic=10", "as in {key: value}"},
		{"sysctl", "{kernel.panic:10}", "give it a value"},
		{"sysctl", "{panic: 10}", "such as {kernel.pid_max: 4194303}"},
		{"sysctl", "{kernel.panic: [10]}", "correct the YAML"},
		{"sysctl", `{kernel.panic: "10\nvm.swappiness=1"}`, "on one line"},
		{"kubelet-extra-config", "[maxPods]", "as in {key: value}"},
		{"kubelet-extra-config", "{a: 1, a: 2}", "already defined"},
		{"kubelet-extra-config", "a: 1\n---\nb: 2", "give one map"},
		{"proxy-extra-config", "{ipvs: {1: a}}", "quote it"},

		{"api-extra-args", "--v=2", "without dashes"},
		{"api-extra-args", "authentication-token-webhook-config-file=/a", "set the option authn-webhook-endpoint"},
		{"api-extra-args", "bind-address=127.0.0.1", "give 0.0.0.0"},
		{"api-extra-args", "admission-control=AlwaysAdmit", "use enable-admission-plugins"},
		{"api-extra-args", "service_cluster_ip_range=10.0.0.0/24", "set the option service-cidr"},
		{"api-extra-args", "authorization-mode=RBAC authorization-config=/a", "remove one of them"},
		{"api-extra-args", "authorization-mode=RABC", "RBAC"},
		{"controller-manager-extra-args", "v=2 =3", "argument 2"},
		{"scheduler-extra-args", `a="b c`, "close it"},
		{"kubelet-extra-args", `a='b'c`, "close it"},
		{"proxy-extra-args", "a='b\nc'", "line break"},
	} {
		t.Run(test.option+"="+test.value, func(t *testing.T) {
			raw := configured(t, changes{test.option: test.value})
			var tokensErr error
			if _, faults := options.ParseTokens(raw, options.Tokens{}); len(faults) == 1 {
				tokensErr = faults[0]
			}
			_, err := options.ParseCluster(raw)
			require.True(t, (err == nil) != (tokensErr == nil), "exactly one subject is affected: %v; %v", err, tokensErr)
			if err == nil {
				err = tokensErr
			}
			var invalid *options.Error
			require.ErrorAs(t, err, &invalid)
			assert.Equal(t, test.option, invalid.Option)
			assert.ErrorContains(t, err, "cannot use option "+test.option+": ")
			assert.ErrorContains(t, err, test.cure)
			assert.NotContains(t, err.Error(), "\n", "a status has one line")
		})
	}
}

func TestErrorsQuoteNoCredential(t *testing.T) {
	for _, changed := range []changes{
		{"api-extra-args": `password="hunter2`},
		{"api-extra-args": `--password=hunter2`},
		{"api-extra-args": `password=a hunter2!`},
		{"authn-webhook-endpoint": "http://ann:hunter2@auth.example.test"},
		{"image-registry": "ann:hunter2@registry.example.test"},
		{"audit-webhook-config": "clusters: hunter2"},
		{"audit-webhook-config": "hunter2"},
		{"authorization-webhook-config-file": "users: [{user: {token: 'hunter2}}]"},
	} {
		_, err := options.ParseCluster(configured(t, changed))
		require.Error(t, err, changed)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOrdinaryValuesAreRead(t *testing.T) {
	c := cluster(t, changes{
		"service-cidr":                      "fd00:10::/108, 10.152.183.7/24",
		"dns_domain":                        "k8s.example.test.",
		"dns-provider":                      "None",
		"image-registry":                    "[fd00::1]:5000/mirror/cdk/",
		"allow-privileged":                  "True",
		"extra_sans":                        "*.example.test\n 10.0.0.1",
		"loadbalancer-ips":                  "FD00:0::9 lb.example.test",
		"ha-cluster-vip":                    "10.0.0.2",
		"ha-cluster-dns":                    "ha.example.test",
		"authorization-mode":                "node, RBAC,Webhook,ABAC",
		"authorization-webhook-config-file": webhookConfig,
		"api-extra-args":                    "authorization-policy-file=/etc/abac",
		"audit-policy":                      " \n",
		"labels":                            "",
		"sysctl":                            "net.ipv4.ip_local_port_range: 1024 65535\nnet/ipv4/conf/eth0.7/rp_filter: 0\nkernel.shmmax: 18446744073692774399\n",
		"kubelet-extra-config":              "---\nevictionHard: {memory.available: 200Mi}\nmaxPods: 50\n---\n",
		"proxy-extra-config":                "# none",
	})
	assert.Equal(t, "fd00:10::/108,10.152.183.0/24", c.ServiceCIDRs.String())
	assert.Equal(t, "k8s.example.test", c.DNSDomain)
	assert.False(t, c.CoreDNS)
	assert.Equal(t, "[fd00::1]:5000/mirror/cdk", c.ImageRegistry)
	assert.Equal(t, options.PrivilegedAlways, c.AllowPrivileged)
	assert.Equal(t, []string{"*.example.test", "10.0.0.1"}, c.ExtraSANs)
	assert.Equal(t, []string{"fd00::9", "lb.example.test"}, c.LoadBalancerIPs)
	assert.Equal(t, []string{"10.0.0.2", "ha.example.test"}, c.HAAddresses)
	assert.Equal(t, []string{"Node", "RBAC", "Webhook", "ABAC"}, c.AuthorizationModes)
	assert.Equal(t, webhookConfig, c.AuthorizationWebhookConfig)
	assert.Empty(t, c.AuditPolicy)
	assert.Empty(t, c.Labels)
	assert.Equal(t, map[string]string{
		"net.ipv4.ip_local_port_range": "1024 65535", "net/ipv4/conf/eth0.7/rp_filter": "0", "kernel.shmmax": "18446744073692774399",
	}, c.Sysctl)
	assert.Equal(t, options.ExtraConfig{"evictionHard": map[string]any{"memory.available": "200Mi"}, "maxPods": 50}, c.KubeletConfig)
	assert.Empty(t, c.ProxyConfig)
}

func TestChannelIsSpelledInFull(t *testing.T) {
	for text, want := range map[string]options.Channel{
		"1.35": "1.35/stable", "edge": "latest/edge", "beta/fix": "latest/beta/fix", " 1.34/edge/fix-1": "1.34/edge/fix-1",
	} {
		assert.Equal(t, want, cluster(t, changes{"channel": text}).Channel)
	}
}

func TestPrivilegedFollowsNeedOnlyOnAuto(t *testing.T) {
	assert.True(t, options.PrivilegedAuto.Allowed(true))
	assert.False(t, options.PrivilegedAuto.Allowed(false))
	assert.True(t, options.PrivilegedAlways.Allowed(false))
	assert.False(t, options.PrivilegedNever.Allowed(true))
}

func TestTokenOptionsAreRead(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "1h": time.Hour} {
		tokens, faults := options.ParseTokens(configured(t, changes{"token-ttl": text, "token-expiry": "hard", "token-delivery": "databag"}), options.Tokens{})
		require.Empty(t, faults)
		assert.Equal(t, options.Tokens{TTL: want, Hard: true, Overlap: 10 * time.Minute, Delivery: options.DeliveryDatabag}, tokens)
	}
}

func TestAnExtraAuthorizationModeAddsToTheOption(t *testing.T) {
	for modes, want := range map[string][]string{
		"Webhook":           {"Node", "RBAC", "Webhook"},
		"Node,Webhook,RBAC": {"Node", "Webhook", "RBAC"},
		"RBAC":              {"Node", "RBAC"},
	} {
		c := cluster(t, changes{"api-extra-args": "authorization-mode=" + modes, "authorization-webhook-config-file": webhookConfig})
		assert.Equal(t, want, c.AuthorizationModes)
		assert.Empty(t, c.APIServerArgs)
	}
}
