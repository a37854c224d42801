package scenario_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/cluster"
)

const (
	systemDeployments = "/apis/apps/v1/namespaces/kube-system/deployments/"
	metricsServerPath = systemDeployments + "metrics-server"
	stateMetricsPath  = systemDeployments + "kube-state-metrics"
	metricsAPIPath    = "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io"
	metricsRolePath   = "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:metrics-server"
	kubeletCAPath     = "/api/v1/namespaces/kube-system/configmaps/metrics-server-kubelet-ca"

	metricsAPISpec = `"spec":{"group":"metrics.k8s.io","version":"v1beta1","groupPriorityMinimum":100,"versionPriority":100,
		"insecureSkipTLSVerify":true,"service":{"namespace":"kube-system","name":"metrics-server"}}`
)

// createAt makes the object at a path. Metadata and body are the insides of JSON objects.
func createAt(c *cluster.Cluster, at, metadata, body string) {
	c.MustAdmin(http.MethodPost, path.Dir(at), fmt.Sprintf(`{"metadata":{"name":%q,%s},%s}`, path.Base(at), metadata, body), nil)
}

func deploymentSpec(labels, container, image string) string {
	return fmt.Sprintf(`"spec":{"selector":{"matchLabels":%s},"template":{"metadata":{"labels":%[1]s},
		"spec":{"containers":[{"name":%q,"image":%q}]}}}`, labels, container, image)
}

// setAvailable does what the controller manager would, as a Deployment's pod comes or goes.
func setAvailable(c *cluster.Cluster, at string, pods int) {
	c.MustAdmin(http.MethodPatch, at+"/status", fmt.Sprintf(`{"status":{"replicas":1,"readyReplicas":%d,"availableReplicas":%[1]d}}`, pods), nil)
	c.UpdateStatus()
}

func TestMetricsAddOnsFollowTheOptions(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full})
	assert.Contains(t, objectText(c, metricsServerPath), "rocks.canonical.com:443/cdk/metrics-server/metrics-server:")
	assert.Contains(t, objectText(c, metricsServerPath), "--kubelet-certificate-authority=")
	assert.Contains(t, objectText(c, kubeletCAPath), "BEGIN CERTIFICATE")
	assert.Empty(t, objectText(c, metricsAPIPath), "an API with no pod behind it would stall the deletion of namespaces")
	assert.Empty(t, apiWrites(c.UpdateStatus()))

	var role struct {
		Rules []struct{ Resources []string }
	}
	c.MustAdmin(http.MethodGet, "/apis/rbac.authorization.k8s.io/v1/clusterroles/kube-state-metrics", "", &role)
	var granted []string
	for _, rule := range role.Rules {
		granted = append(granted, rule.Resources...)
	}
	_, watched, _ := strings.Cut(objectText(c, stateMetricsPath), "--resources=")
	watched, _, _ = strings.Cut(watched, `"`)
	assert.ElementsMatch(t, granted, strings.Split(watched, ","))
	assert.NotContains(t, granted, "secrets")

	setAvailable(c, metricsServerPath, 1)
	require.NotEmpty(t, objectText(c, metricsAPIPath))
	assert.Empty(t, apiWrites(c.UpdateStatus()))
	setAvailable(c, metricsServerPath, 0)
	assert.NotEmpty(t, objectText(c, metricsAPIPath), "a pod that restarts changes no registration")

	exitOnFatal(c.Leader())
	c.App.SetConfig(map[string]string{"api-extra-args": "kubelet-certificate-authority= v=fatal"})
	c.Settle()
	require.Contains(t, c.Leader().Status.Message, "cannot use option api-extra-args")
	assert.NotContains(t, objectText(c, metricsServerPath), "--kubelet-insecure-tls", "flags that were undone count for nothing")

	c.App.SetConfig(map[string]string{"image-registry": "new.example", "api-extra-args": "kubelet-certificate-authority="})
	c.Settle()
	assert.Contains(t, objectText(c, metricsServerPath), "--kubelet-insecure-tls")
	for _, at := range []string{metricsServerPath, stateMetricsPath} {
		assert.Contains(t, objectText(c, at), `"image":"new.example/`)
	}

	c.App.SetConfig(map[string]string{"enable-metrics": "false"})
	c.Settle()
	for _, at := range []string{metricsServerPath, stateMetricsPath, metricsAPIPath, metricsRolePath, kubeletCAPath} {
		assert.Empty(t, objectText(c, at), at)
	}
	assert.Equal(t, hooktool.Active, c.Leader().Status.State, c.Leader().Status.Message)
}

func TestTheStockCharmsMetricsServerRunsUntilMustersDoes(t *testing.T) {
	t.Parallel()
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full})
	const stock, old, resizer = `"labels":{"cdk-addons":"true","k8s-app":"metrics-server"}`, metricsServerPath + "-v0.7.2", "/api/v1/namespaces/kube-system/configmaps/metrics-server-config"
	createAt(c, old, stock, deploymentSpec(`{"k8s-app":"metrics-server","version":"v0.7.2"}`, "metrics-server", "old"))
	createAt(c, resizer, stock, `"data":{}`)
	createAt(c, metricsRolePath, stock, `"rules":[{"apiGroups":["apps"],"resources":["deployments"],"verbs":["patch"]}]`)
	createAt(c, metricsAPIPath, stock, metricsAPISpec)
	createAt(c, stateMetricsPath, `"labels":{"cdk-addons":"true"}`, deploymentSpec(`{"app.kubernetes.io/name":"kube-state-metrics"}`, "kube-state-metrics", "old"))
	c.Settle()
	assert.Contains(t, objectText(c, stateMetricsPath), "/kube-state-metrics/kube-state-metrics:")
	assert.NotEmpty(t, objectText(c, old))
	assert.Contains(t, objectText(c, metricsRolePath), "deployments", "the resizer keeps its rights")

	setAvailable(c, metricsServerPath, 1)
	assert.Empty(t, objectText(c, old)+objectText(c, resizer))
	assert.NotContains(t, objectText(c, metricsRolePath), "deployments")
	assert.Contains(t, objectText(c, metricsAPIPath), `"app.kubernetes.io/managed-by":"muster"`)
	assert.Empty(t, apiWrites(c.UpdateStatus()))
}

func TestAnOperatorsOwnMetricsAddOnsAreNeverTouched(t *testing.T) {
	t.Parallel()
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full})
	createAt(c, metricsAPIPath, `"labels":{}`, metricsAPISpec)
	createAt(c, stateMetricsPath, `"labels":{}`, deploymentSpec(`{"app":"mine"}`, "mine", "mine"))
	before := objectText(c, stateMetricsPath)
	c.Settle()
	assert.Empty(t, objectText(c, metricsServerPath)+objectText(c, metricsRolePath))
	assert.Equal(t, hooktool.Active, c.Leader().Status.State)
	assert.Contains(t, c.Leader().Status.Message, "not installing metrics-server, since apiservice.apiregistration.k8s.io/v1beta1.metrics.k8s.io is not Muster's")

	c.App.SetConfig(map[string]string{"enable-metrics": "false"})
	c.Settle()
	assert.Equal(t, before, objectText(c, stateMetricsPath))
	assert.NotEmpty(t, objectText(c, metricsAPIPath))
	assert.NotContains(t, c.Leader().Status.Message, "not installing")
}

func TestDefaultStorageActsOnlyOnAClassThatIsNamedAndExists(t *testing.T) {
	t.Parallel()
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full})
	const classes = "/apis/storage.k8s.io/v1/storageclasses"
	createAt(c, classes+"/ceph-xfs", `"annotations":{}`, `"provisioner":"example.test/a"`)
	createAt(c, classes+"/beta", `"annotations":{"storageclass.beta.kubernetes.io/is-default-class":"true"}`, `"provisioner":"example.test/a"`)
	// The API server gives a claim the default class.
	claims := 0
	given := func(option string) string {
		c.App.SetConfig(map[string]string{"default-storage": option})
		c.Settle()
		claims++
		_, body := c.Admin(http.MethodPost, "/api/v1/namespaces/default/persistentvolumeclaims?dryRun=All",
			fmt.Sprintf(`{"metadata":{"name":"c%d"},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}}`, claims))
		var claim struct {
			Spec struct{ StorageClassName string }
		}
		require.NoError(t, json.Unmarshal(body, &claim))
		return claim.Spec.StorageClassName
	}
	assert.Equal(t, "beta", given("auto"))
	assert.Equal(t, "beta", given("missing"))
	assert.Contains(t, c.Leader().Status.Message, "StorageClass missing does not exist")
	c.Eventually("claims get the named class", func() bool { return given("ceph-xfs") == "ceph-xfs" })
	assert.NotContains(t, objectText(c, classes+"/beta"), `"true"`)
	assert.Empty(t, apiWrites(c.UpdateStatus()))
	assert.Equal(t, "ceph-xfs", given("Not a name"))
	assert.Contains(t, c.Leader().Status.Message, "cannot use option default-storage")
}

func TestTheStatusNamesAilingSystemPodsAndAnInheritedDashboard(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full})
	for name, status := range map[string]string{
		"ready":   `"phase":"Running","containerStatuses":[{"name":"c","ready":true}]`,
		"done":    `"phase":"Succeeded"`,
		"evicted": `"phase":"Failed","reason":"Evicted"`,
		"failed":  `"phase":"Failed"`,
		"gpu-1":   `"phase":"Pending"`,
		"unready": `"phase":"Running","containerStatuses":[{"name":"c","ready":false}]`,
	} {
		at := "/api/v1/namespaces/kube-system/pods/" + name
		createAt(c, at, `"labels":{}`, `"spec":{"serviceAccountName":"coredns","containers":[{"name":"c","image":"c"}]}`)
		c.MustAdmin(http.MethodPatch, at+"/status", `{"status":{`+status+`}}`, nil)
	}
	status := func(ignored string) hooktool.Status {
		c.App.SetConfig(map[string]string{"ignore-kube-system-pods": ignored})
		c.Settle()
		c.UpdateStatus()
		return c.Leader().Status
	}
	assert.Contains(t, status("").Message, "3 kube-system pods are not ready: failed, gpu-1, unready")
	assert.Equal(t, hooktool.Active, c.Leader().Status.State)
	assert.Contains(t, status("gpu- fail").Message, "1 kube-system pod is not ready: unready")
	assert.Contains(t, status("gpu-*").Message, `no pod's name starts with "gpu-*"`)

	createAt(c, "/api/v1/namespaces/kubernetes-dashboard", `"labels":{}`, `"spec":{}`)
	createAt(c, "/apis/apps/v1/namespaces/kubernetes-dashboard/deployments/kubernetes-dashboard", `"labels":{"cdk-addons":"true"}`, deploymentSpec(`{"a":"b"}`, "c", "c"))
	assert.Contains(t, status("").Message, "the Kubernetes Dashboard is archived")
}
