package surface_test

import (
	"maps"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/cluster"
)

const webhookConfig = `
apiVersion: v1
kind: Config
clusters: [{name: hook, cluster: {server: "https://127.0.0.1:1"}}]
contexts: [{name: hook, context: {cluster: hook}}]
current-context: hook
`

// workingValues each change a file, a service, a databag or a Kubernetes object.
var workingValues = map[string]string{
	"allow-privileged":                  "false",
	"api-extra-args":                    "v=1",
	"audit-policy":                      "",
	"audit-webhook-config":              webhookConfig,
	"authn-webhook-endpoint":            "https://127.0.0.1:1/review",
	"authorization-mode":                "Node,RBAC,Webhook",
	"authorization-webhook-config-file": webhookConfig,
	"channel":                           "1.35/candidate",
	"controller-manager-extra-args":     "v=1",
	"default-cni":                       "calico",
	"dns-provider":                      "none",
	"dns_domain":                        "example.test",
	"enable-metrics":                    "false",
	"extra_sans":                        "k8s.example.test",
	"ha-cluster-dns":                    "ha.example.test",
	"image-registry":                    "registry.example.test",
	"kubelet-extra-args":                "v=1",
	"kubelet-extra-config":              "maxPods: 50",
	"labels":                            "rack=a",
	"loadbalancer-ips":                  "192.0.2.1",
	"proxy-extra-args":                  "v=1",
	"proxy-extra-config":                "mode: ipvs",
	"register-with-taints":              "rack=a:NoExecute",
	"scheduler-extra-args":              "v=1",
	"service-cidr":                      "10.152.183.0/24,fd00:c00b:2::/112",
	"sysctl":                            "vm.swappiness: 0",
}

func TestEverySupportedOptionHasAnEffect(t *testing.T) {
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full, Snaps: true, Config: map[string]string{
		"channel": "1.35/stable",
		// The Webhook mode needs a configuration, which has no effect without it.
		"authorization-webhook-config-file": "# The first.\n" + webhookConfig,
	}})
	c.AddPool("metal", 1)
	c.Settle()
	tried := map[string]bool{}
	set := func(option, value string) (changes []string) {
		tried[option] = true
		c.App.SetConfig(map[string]string{option: value})
		return cluster.Changes(c.Settle()...)
	}
	state := func() hooktool.State { return c.Leader().Status.State }

	for _, option := range names(workingValues) {
		require.Empty(t, cluster.Changes(c.Leader().Exec("config-changed")), "a change must come from %s alone", option)
		assert.NotEmpty(t, set(option, workingValues[option]), option)
		require.Equal(t, hooktool.Active, state(), "%s: %s", option, c.Leader().Status.Message)
	}

	set("ha-cluster-dns", "")
	assert.NotEmpty(t, set("ha-cluster-vip", "192.0.2.2"))

	// The effect of these is the status.
	set("default-storage", "fast")
	assert.Contains(t, c.Leader().Status.Message, "StorageClass fast")
	c.MustAdmin(http.MethodPost, "/api/v1/namespaces/kube-system/serviceaccounts", `{"metadata":{"name":"default"}}`, nil)
	c.MustAdmin(http.MethodPost, "/api/v1/namespaces/kube-system/pods", `{"metadata":{"name":"idle"},"spec":{"containers":[{"name":"c","image":"c"}]}}`, nil)
	c.UpdateStatus()
	require.Contains(t, c.Leader().Status.Message, "idle")
	set("ignore-kube-system-pods", "id")
	c.UpdateStatus()
	assert.NotContains(t, c.Leader().Status.Message, "idle")
	c.App.Relations("cni")[0].Remove()
	c.Settle()
	require.Equal(t, hooktool.Blocked, state())
	set("ignore-missing-cni", "true")
	assert.Equal(t, hooktool.Active, state())
	set("enable-nvidia-plugin", "true")
	assert.Equal(t, hooktool.Blocked, state())
	assert.Contains(t, c.Leader().Status.Message, "enable-nvidia-plugin")

	supported := documented(t, "option")
	maps.DeleteFunc(supported, func(_ string, is bool) bool { return !is })
	assert.Equal(t, supported, tried)
}
