package component

import (
	"net"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/service"
)

const (
	kubeletConfigFile = host.CDKDir + "/kubelet/config.yaml"
	proxyConfigFile   = host.CDKDir + "/kubeproxy/config.yaml"
	kubeletDir        = "/var/lib/kubelet"
	upstreamResolvers = "/run/systemd/resolve/resolv.conf"
)

// Node is the unit as a Kubernetes node.
type Node struct {
	Name string
	IPs  []string
	// RuntimeSocket and the DNS fields matter only to the kubelet. DNSAddress
	// is empty in a cluster without DNS.
	RuntimeSocket string
	DNSAddress    string
	DNSDomain     string
}

type kubeletConfig struct {
	Type           typeMeta `yaml:",inline"`
	Address        string   `yaml:"address"`
	Port           int      `yaml:"port"`
	HealthzPort    int      `yaml:"healthzPort"`
	ReadOnlyPort   int      `yaml:"readOnlyPort"`
	Authentication struct {
		Anonymous struct {
			Enabled bool `yaml:"enabled"`
		} `yaml:"anonymous"`
		X509 struct {
			ClientCAFile string `yaml:"clientCAFile"`
		} `yaml:"x509"`
	} `yaml:"authentication"`
	Authorization struct {
		Mode string `yaml:"mode"`
	} `yaml:"authorization"`
	TLSCertFile              string       `yaml:"tlsCertFile"`
	TLSPrivateKeyFile        string       `yaml:"tlsPrivateKeyFile"`
	ContainerRuntimeEndpoint string       `yaml:"containerRuntimeEndpoint"`
	VolumePluginDir          string       `yaml:"volumePluginDir"`
	ClusterDomain            string       `yaml:"clusterDomain"`
	ClusterDNS               []string     `yaml:"clusterDNS,omitempty"`
	ResolvConf               string       `yaml:"resolvConf,omitempty"`
	RegisterWithTaints       label.Taints `yaml:"registerWithTaints,omitempty"`
	FailSwapOn               bool         `yaml:"failSwapOn"`
	ProtectKernelDefaults    bool         `yaml:"protectKernelDefaults"`
}

// Kubelet returns the kubelet's Spec.
func (c Cluster) Kubelet(node Node) (service.Spec, error) {
	login, err := c.login(service.Kubelet, kubeletKubeconfig)
	if err != nil {
		return service.Spec{}, err
	}
	h := c.Host
	config := kubeletConfig{
		Type:                     typeMeta{"kubelet.config.k8s.io/v1beta1", "KubeletConfiguration"},
		Address:                  h.BindAddress(),
		Port:                     h.Ports.Kubelet,
		HealthzPort:              h.Ports.KubeletHealth,
		TLSCertFile:              h.Path(host.ServerCert),
		TLSPrivateKeyFile:        h.Path(host.ServerKey),
		ContainerRuntimeEndpoint: node.RuntimeSocket,
		VolumePluginDir:          h.Path(volumePluginDir),
		ClusterDomain:            node.DNSDomain,
		ClusterDNS:               strings.Fields(node.DNSAddress),
		RegisterWithTaints:       c.Options.Taints,
		ProtectKernelDefaults:    true,
	}
	config.Authentication.X509.ClientCAFile = h.Path(host.CACert)
	config.Authorization.Mode = "Webhook"
	// Pods cannot reach systemd's stub resolver on the node's loopback.
	if target, _ := os.Readlink(h.Path("/etc/resolv.conf")); path.Base(target) == "stub-resolv.conf" {
		config.ResolvConf = h.Path(upstreamResolvers)
	}
	file, err := configFile(kubeletConfigFile, config, c.Options.KubeletConfig)

	flags := service.Flags{
		"config":            h.Path(file.Path),
		"kubeconfig":        h.Path(login.Path),
		"root-dir":          h.Path(kubeletDir),
		"hostname-override": node.Name,
		"node-ip":           strings.Join(node.IPs, ","),
		"v":                 "0",
	}
	if c.ExternalCloud {
		flags["cloud-provider"] = "external"
	}
	return service.Spec{
		Name:  service.Kubelet,
		Flags: flags,
		Extra: service.Extra(c.Options.KubeletArgs),
		Files: []service.File{login, file},
		Reads: []string{host.ServerCert},
	}, err
}

type proxyConfig struct {
	Type               typeMeta         `yaml:",inline"`
	ClientConnection   clientConnection `yaml:"clientConnection"`
	HostnameOverride   string           `yaml:"hostnameOverride"`
	ClusterCIDR        string           `yaml:"clusterCIDR,omitempty"`
	HealthzBindAddress string           `yaml:"healthzBindAddress"`
	MetricsBindAddress string           `yaml:"metricsBindAddress"`
	Conntrack          *conntrack       `yaml:"conntrack,omitempty"`
}

type conntrack struct {
	MaxPerCore int `yaml:"maxPerCore"`
}

// Proxy returns kube-proxy's Spec.
func (c Cluster) Proxy(node Node) (service.Spec, error) {
	login, err := c.login(service.Proxy, proxyKubeconfig)
	if err != nil {
		return service.Spec{}, err
	}
	h := c.Host
	config := proxyConfig{
		Type:               typeMeta{"kubeproxy.config.k8s.io/v1alpha1", "KubeProxyConfiguration"},
		ClientConnection:   clientConnection{h.Path(login.Path)},
		HostnameOverride:   node.Name,
		ClusterCIDR:        c.PodCIDR,
		HealthzBindAddress: net.JoinHostPort(h.BindAddress(), strconv.Itoa(h.Ports.ProxyHealth)),
		MetricsBindAddress: host.LocalAddress(h.Ports.ProxyMetrics),
	}
	if h.InContainer() {
		config.Conntrack = &conntrack{MaxPerCore: 0} // The table's size is not the container's to set.
	}
	file, err := configFile(proxyConfigFile, config, c.Options.ProxyConfig)
	return service.Spec{
		Name:  service.Proxy,
		Flags: service.Flags{"config": h.Path(file.Path), "v": "0"},
		Extra: service.Extra(c.Options.ProxyArgs),
		Files: []service.File{login, file},
	}, err
}
