package component

import (
	"maps"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/service"
)

const (
	schedulerConfigFile = host.CDKDir + "/kube-scheduler-config.yaml"
	volumePluginDir     = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec"
)

// ControllerManager returns the controller manager's Spec.
func (c Cluster) ControllerManager() (service.Spec, error) {
	login, err := c.login(service.ControllerManager, controllerManagerKubeconfig)
	if err != nil {
		return service.Spec{}, err
	}
	path := c.Host.Path
	flags := service.Flags{
		"kubeconfig":                       path(login.Path),
		"authentication-kubeconfig":        path(login.Path),
		"authorization-kubeconfig":         path(login.Path),
		"root-ca-file":                     path(host.CACert),
		"service-account-private-key-file": path(host.ServiceAccountKey),
		"use-service-account-credentials":  "true",
		"tls-cert-file":                    path(host.ServerCert),
		"tls-private-key-file":             path(host.ServerKey),
		"cluster-name":                     c.Name,
		"service-cluster-ip-range":         c.Options.ServiceCIDRs.String(),
		"flex-volume-plugin-dir":           path(volumePluginDir),
		"min-resync-period":                "3m",
		"terminated-pod-gc-threshold":      "12500",
		"profiling":                        "false",
		"v":                                "2",
	}
	maps.Copy(flags, c.serving(c.Host.Ports.ControllerManager))
	if c.PodCIDR != "" {
		flags["cluster-cidr"] = c.PodCIDR
	}
	if c.ExternalCloud {
		flags["cloud-provider"] = "external"
	}
	return service.Spec{
		Name:  service.ControllerManager,
		Flags: flags,
		Extra: service.Extra(c.Options.ControllerManagerArgs),
		Files: []service.File{login},
		Reads: []string{host.ServerCert, host.ServiceAccountKey},
	}, nil
}

type schedulerConfig struct {
	Type                      typeMeta         `yaml:",inline"`
	ClientConnection          clientConnection `yaml:"clientConnection"`
	EnableProfiling           bool             `yaml:"enableProfiling"`
	EnableContentionProfiling bool             `yaml:"enableContentionProfiling"`
}

// Scheduler returns the scheduler's Spec.
func (c Cluster) Scheduler() (service.Spec, error) {
	login, err := c.login(service.Scheduler, schedulerKubeconfig)
	if err != nil {
		return service.Spec{}, err
	}
	config, err := configFile(schedulerConfigFile, schedulerConfig{
		Type:             typeMeta{"kubescheduler.config.k8s.io/v1", "KubeSchedulerConfiguration"},
		ClientConnection: clientConnection{c.Host.Path(login.Path)},
	}, nil)
	flags := service.Flags{
		"config":                    c.Host.Path(config.Path),
		"authentication-kubeconfig": c.Host.Path(login.Path),
		"authorization-kubeconfig":  c.Host.Path(login.Path),
		"v":                         "2",
	}
	maps.Copy(flags, c.serving(c.Host.Ports.Scheduler))
	return service.Spec{
		Name:  service.Scheduler,
		Flags: flags,
		Extra: service.Extra(c.Options.SchedulerArgs),
		Files: []service.File{login, config},
	}, err
}
