package claim

// The ConfigMap in which the leader publishes Settings, as JSON under SettingsKey.
const (
	SettingsNamespace = "kube-system"
	SettingsName      = "muster-join"
	SettingsKey       = "settings.json"
	SettingsPath      = "/api/v1/namespaces/" + SettingsNamespace + "/configmaps/" + SettingsName
)

// Settings are what a machine must know of the cluster to run its kubelet and
// kube-proxy. They hold no secret.
type Settings struct {
	// ClusterDNS is empty in a cluster with no DNS.
	ClusterDNS    []string `json:"clusterDNS,omitempty"`
	ClusterDomain string   `json:"clusterDomain,omitempty"`
	// ClusterCIDR is the pods' ranges, separated by commas.
	ClusterCIDR string `json:"clusterCIDR,omitempty"`
	// ExternalCloud says that kubelets run with --cloud-provider=external.
	ExternalCloud bool `json:"externalCloud,omitempty"`
}
