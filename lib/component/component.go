// Package component decides the flags and files of each Kubernetes service.
// It writes nothing.
package component

import (
	"bytes"
	"maps"
	"strconv"

	"github.com/juju/errors"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/proxy"
	"github.com/muster-charm/muster/lib/service"
)

// Cluster is what every service's configuration is made from.
type Cluster struct {
	Host    *host.Host
	Options options.Cluster
	Name    string
	// PodCIDR is empty until the CNI gives one.
	PodCIDR       string
	ExternalCloud bool
	ModelProxy    proxy.Settings
}

// TokenFile returns the file from which a service reads its token. It is no
// part of the service's Spec, so a new token restarts nothing.
func TokenFile(name service.Name) string { return host.StateDir + "/tokens/" + string(name) }

// The stock charm's kubeconfig paths.
const (
	controllerManagerKubeconfig = host.CDKDir + "/kubecontrollermanagerconfig"
	schedulerKubeconfig         = host.CDKDir + "/kubeschedulerconfig"
	kubeletKubeconfig           = host.CDKDir + "/kubeconfig"
	proxyKubeconfig             = host.CDKDir + "/kubeproxyconfig"
)

// Credentials returns each path outside host.StateDir at which a Spec puts a
// key or a means of logging in.
func Credentials() []string {
	return []string{
		host.CACert, host.ServerCert, host.ServerKey, host.ClientCert, host.ClientKey,
		host.EtcdCA, host.EtcdCert, host.EtcdKey, host.ServiceAccountKey, auditWebhookFile,
		controllerManagerKubeconfig, schedulerKubeconfig, kubeletKubeconfig, proxyKubeconfig,
	}
}

// login returns the kubeconfig with which a service reaches the local API
// server, and trusts the CA that this server was last started with.
func (c Cluster) login(name service.Name, path string) (service.File, error) {
	ca, err := c.Host.ReadFile(host.CACert)
	if err != nil {
		return service.File{}, errors.Annotatef(err, "cannot configure %s", name)
	}
	config := kubeconfig.Config{
		Server:    c.Host.LocalAPIServer(),
		CA:        ca,
		User:      string(name),
		TokenFile: c.Host.Path(TokenFile(name)),
	}
	return service.Private(path, config.YAML()), nil
}

// serving returns the flags that say where a service listens.
func (c Cluster) serving(port int) service.Flags {
	flags := service.Flags{"secure-port": strconv.Itoa(port)}
	if c.Host.Confined() {
		flags["bind-address"] = c.Host.BindAddress()
	}
	return flags
}

// configFile returns config as YAML, with the operator's fragment merged in.
func configFile(path string, config any, extra options.ExtraConfig) (service.File, error) {
	var fields map[string]any
	text, err := yaml.Marshal(config)
	if err == nil {
		err = yaml.Unmarshal(text, &fields)
	}
	if err == nil {
		text, err = encodeYAML(merge(fields, extra))
	}
	return service.Public(path, text), errors.Annotatef(err, "cannot make %s", path)
}

// merge returns base with extra laid over it. Maps merge at every depth, and
// anything else is replaced.
func merge(base, extra map[string]any) map[string]any {
	merged := maps.Clone(base)
	for key, value := range extra {
		below, belowIsMap := base[key].(map[string]any)
		if above, aboveIsMap := value.(map[string]any); aboveIsMap && belowIsMap {
			value = merge(below, above)
		}
		merged[key] = value
	}
	return merged
}

func encodeYAML(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(value)
	return out.Bytes(), err
}

// typeMeta opens every configuration file.
type typeMeta struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
}

type clientConnection struct {
	Kubeconfig string `yaml:"kubeconfig"`
}
