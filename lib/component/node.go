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

// Node is a machine as a Kubernetes node.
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
	TLSCertFile              string       `yaml:"tlsCertFile,omitempty"`
	TLSPrivateKeyFile        string       `yaml:"tlsPrivateKeyFile,omitempty"`
	ServerTLSBootstrap       bool         `yaml:"serverTLSBootstrap,omitempty"`
	CgroupDriver             string       `yaml:"cgroupDriver,omitempty"`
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
	config := c.kubeletConfig(node, host.CACert)
	config.TLSCertFile, config.TLSPrivateKeyFile = c.Host.Path(host.ServerCert), c.Host.Path(host.ServerKey)
	spec, err := c.kubelet(node, login, kubeletConfigFile, config)
	spec.Reads = []string{host.ServerCert}
	return spec, err
}

func (c Cluster) kubeletConfig(node Node, clientCA string) kubeletConfig {
	h := c.Host
	config := kubeletConfig{
		Type:                     typeMeta{"kubelet.config.k8s.io/v1beta1", "KubeletConfiguration"},
		Address:                  h.BindAddress(),
		Port:                     h.Ports.Kubelet,
		HealthzPort:              h.Ports.KubeletHealth,
		ContainerRuntimeEndpoint: node.RuntimeSocket,
		VolumePluginDir:          h.Path(volumePluginDir),
		ClusterDomain:            node.DNSDomain,
		ClusterDNS:               strings.Fields(node.DNSAddress),
		RegisterWithTaints:       c.Options.Taints,
		ProtectKernelDefaults:    true,
	}
	config.Authentication.X509.ClientCAFile = h.Path(clientCA)
	config.Authorization.Mode = "Webhook"
	// Pods cannot reach systemd's stub resolver on the node's loopback.
	if target, _ := os.Readlink(h.Path("/etc/resolv.conf")); path.Base(target) == "stub-resolv.conf" {
		config.ResolvConf = h.Path(upstreamResolvers)
	}
	return config
}

func (c Cluster) kubelet(node Node, login service.File, configPath string, config kubeletConfig) (service.Spec, error) {
	h := c.Host
	file, err := configFile(configPath, config, c.Options.KubeletConfig)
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
	return c.proxy(node, login, proxyConfigFile)
}

func (c Cluster) proxy(node Node, login service.File, configPath string) (service.Spec, error) {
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
	file, err := configFile(configPath, config, c.Options.ProxyConfig)
	return service.Spec{
		Name:  service.Proxy,
		Flags: service.Flags{"config": h.Path(file.Path), "v": "0"},
		Extra: service.Extra(c.Options.ProxyArgs),
		Files: []service.File{login, file},
	}, err
}
