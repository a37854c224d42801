package join

import (
	"io/fs"
	"path"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/service"
)

// An image's own additions to the services' configuration, named after the options for units.
const (
	kubeletExtraFile = "/etc/muster/kubelet-extra-config.yaml"
	proxyExtraFile   = "/etc/muster/proxy-extra-config.yaml"
)

// unitKubeconfig is where the control plane and the stock worker keep their kubelet's login.
const unitKubeconfig = host.CDKDir + "/kubeconfig"

// prepareServices saves the request and sets the timer, if the machine can run a node.
func (s *session) prepareServices() error {
	if s.Host.Exists(unitKubeconfig) {
		return errors.Errorf("cannot join: a Juju unit runs this machine's kubelet, with %s. Use a machine without one", unitKubeconfig)
	}
	if _, err := s.extraConfig(); err != nil {
		return err
	}
	manager, err := service.Observe(s.Host)
	if err != nil {
		return err
	}
	if _, err := manager.OnImage(); err != nil {
		return err
	}
	if err := manager.EnsureRuntime(component.ContainerdSocket); err != nil {
		return err
	}
	if err := service.InstallMuster(s.Host, true); err != nil {
		return err
	}
	if err := s.save(); err != nil {
		return err
	}
	return manager.EnsureRenewal("renew", "--dir="+s.Dir)
}

func (s *session) extraConfig() (o options.Cluster, err error) {
	read := func(name string) (options.ExtraConfig, error) {
		text, err := ReadInput(s.Host.Path(name))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		config, err := options.ParseExtraConfig(string(text))
		return config, errors.Annotatef(err, "cannot use %s", name)
	}
	if o.KubeletConfig, err = read(kubeletExtraFile); err == nil {
		o.ProxyConfig, err = read(proxyExtraFile)
	}
	return o, err
}

func (s *session) writeTokens() error {
	node := component.Joined{Dir: s.Dir}
	return service.WriteFiles(s.Host,
		service.Private(node.TokenFile(service.Kubelet), []byte(s.Tokens.Kubelet)),
		service.Private(node.TokenFile(service.Proxy), []byte(s.Tokens.Proxy)))
}

// configure writes the services' files, and restarts a service whose files have changed.
func (s *session) configure(settings claim.Settings) error {
	extra, err := s.extraConfig()
	if err != nil {
		return err
	}
	node := component.Node{Name: s.Node, IPs: s.IPs, DNSAddress: strings.Join(settings.ClusterDNS, " "), DNSDomain: settings.ClusterDomain}
	cluster := component.Cluster{Host: s.Host, Options: extra, PodCIDR: settings.ClusterCIDR, ExternalCloud: settings.ExternalCloud}
	specs, err := cluster.JoinedNode(component.Joined{Node: node, Dir: s.Dir, Server: s.Request.Server, CA: s.Request.CA})
	if err != nil {
		return err
	}
	if !s.Request.NoServices {
		return s.runServices(specs)
	}
	for _, spec := range specs {
		if err := service.WriteFiles(s.Host, spec.Files...); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) runServices(specs []service.Spec) error {
	if err := service.SetNodeSysctls(s.Host); err != nil {
		return err
	}
	manager, err := service.Observe(s.Host)
	if err != nil {
		return err
	}
	release, err := manager.OnImage()
	if err != nil {
		return err
	}
	for _, spec := range specs {
		// A new claim restarts the services, as a kubelet registers its Node only when it starts.
		spec.Files = append(spec.Files, service.Private(path.Join(s.Dir, string(spec.Name)+".claim"), []byte(s.Member)))
		spec = manager.Pinned(release, spec)
		if !s.joining && manager.Current(release, spec) {
			continue // A service that an operator has stopped stays so.
		}
		before := manager.Invocation(spec.Name)
		if err := manager.Ensure(release, spec); err != nil {
			if complaint := manager.Complaint(release, spec.Name); complaint != "" {
				return errors.Errorf("%v. It says: %s", err, complaint)
			}
			return err
		}
		if manager.Invocation(spec.Name) != before {
			s.Say("started %s", spec.Name)
		}
	}
	return nil
}
