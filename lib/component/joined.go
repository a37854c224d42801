package component

import (
	"path"
	"regexp"

	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/service"
)

// ContainerdSocket is where a joined node's kubelet finds its runtime.
const ContainerdSocket = "/run/containerd/containerd.sock"

// systemdCgroups matches containerd's choice, which a kubelet has to share.
var systemdCgroups = regexp.MustCompile(`(?m)^[^#\n]*\bSystemdCgroup\s*=\s*true\b`)

// Joined is a node that no unit runs. It keeps all of its files in Dir.
type Joined struct {
	Node
	Dir    string
	Server string
	CA     []byte
}

// file returns the path of a service's file, such as kubelet.kubeconfig or proxy.token.
func (j Joined) file(name service.Name, extension string) string {
	if name == service.Proxy {
		name = "proxy"
	}
	return path.Join(j.Dir, string(name)+extension)
}

// TokenFile returns the file from which a service reads its token.
func (j Joined) TokenFile(name service.Name) string { return j.file(name, ".token") }

// JoinedNode returns the Specs of a joined node's kubelet and kube-proxy. The
// kubelet asks the cluster for its serving certificate.
func (c Cluster) JoinedNode(j Joined) ([]service.Spec, error) {
	login := func(name service.Name) service.File {
		config := kubeconfig.Config{Server: j.Server, CA: j.CA, User: string(name), TokenFile: c.Host.Path(j.TokenFile(name))}
		return service.Private(j.file(name, ".kubeconfig"), config.YAML())
	}
	ca := service.Public(path.Join(j.Dir, "ca.crt"), j.CA)
	j.RuntimeSocket = "unix://" + c.Host.Path(ContainerdSocket)
	config := c.kubeletConfig(j.Node, ca.Path)
	config.ServerTLSBootstrap = true
	if runtime, _ := c.Host.ReadFile("/etc/containerd/config.toml"); systemdCgroups.Match(runtime) {
		config.CgroupDriver = "systemd"
	}
	kubelet, err := c.kubelet(j.Node, login(service.Kubelet), j.file(service.Kubelet, ".yaml"), config)
	if err != nil {
		return nil, err
	}
	kubelet.Files = append(kubelet.Files, ca)
	proxy, err := c.proxy(j.Node, login(service.Proxy), j.file(service.Proxy, ".yaml"))
	return []service.Spec{kubelet, proxy}, err
}
