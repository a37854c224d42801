package templates

import (
	"crypto/sha256"
	"fmt"

	"github.com/muster-charm/muster/lib/kube"
)

// APIServices is the kind that registers an aggregated API.
var APIServices = kube.Kind{APIVersion: "apiregistration.k8s.io/v1", Name: "APIService"}

// Kubelets says how to reach them.
type Kubelets struct {
	// CA is the PEM certificates to verify them by. With none, they are not verified.
	CA string
	// AddressTypes are the kinds of a Node's address to try, separated by commas.
	AddressTypes string
}

// MetricsServer returns metrics-server with its image from registry.
func MetricsServer(registry string, kubelets Kubelets) (kube.Set, error) {
	return renderSet("metrics-server", struct {
		Kubelets
		Registry, CADigest string
	}{kubelets, registry, fmt.Sprintf("%.8x", sha256.Sum256([]byte(kubelets.CA)))},
		kube.ClusterRoles, kube.ClusterRoleBindings, kube.RoleBindings, kube.Deployments, kube.ServiceAccounts, kube.ConfigMaps, kube.Services, APIServices)
}

// KubeStateMetrics returns kube-state-metrics with its image from registry.
func KubeStateMetrics(registry string) (kube.Set, error) {
	return renderSet("kube-state-metrics", struct{ Registry string }{registry},
		kube.ClusterRoles, kube.ClusterRoleBindings, kube.Deployments, kube.ServiceAccounts, kube.Services)
}
