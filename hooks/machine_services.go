package hooks

import (
	"cmp"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

var runControllerManager = serviceHandler(service.ControllerManager, "controller-manager-extra-args",
	func(_ *reactive.Unit, c component.Cluster) (service.Spec, error) { return c.ControllerManager() })

var runScheduler = serviceHandler(service.Scheduler, "scheduler-extra-args",
	func(_ *reactive.Unit, c component.Cluster) (service.Spec, error) { return c.Scheduler() })

var runKubelet = serviceHandler(service.Kubelet, "kubelet-extra-args",
	func(u *reactive.Unit, c component.Cluster) (service.Spec, error) {
		node, nodeErr := thisNode(u)
		runtime, runtimeErr := containerRuntime.Of(u)
		dns, dnsErr := clusterDNS.Of(u)
		if err := cmp.Or(nodeErr, runtimeErr, dnsErr); err != nil {
			return service.Spec{}, err
		}
		if runtime.Socket == "" {
			return service.Spec{}, reactive.Skip // The relation's own handler says what is missing.
		}
		node.RuntimeSocket, node.DNSAddress, node.DNSDomain = runtime.Socket, dns.Address, dns.Domain
		return c.Kubelet(node)
	})

var runProxy = serviceHandler(service.Proxy, "proxy-extra-args",
	func(u *reactive.Unit, c component.Cluster) (service.Spec, error) {
		node, err := thisNode(u)
		if err != nil {
			return service.Spec{}, err
		}
		return c.Proxy(node)
	})

// thisNode is the one source of the name that the kubelet and kube-proxy share.
func thisNode(u *reactive.Unit) (component.Node, error) {
	name, nameErr := nodeName.Of(u)
	where, whereErr := unitAddresses.Of(u)
	return component.Node{Name: name, IPs: where.NodeIPs}, cmp.Or(nameErr, whereErr)
}

// serviceHandler returns the handler that keeps one of the API server's
// neighbours running. option is the one that holds its extra arguments.
func serviceHandler(name service.Name, option string, specify func(*reactive.Unit, component.Cluster) (service.Spec, error)) reactive.Handler {
	return reactive.Handler{
		Name: "run-" + string(name),
		When: []reactive.Condition{notDying, runningRelease.Known, serviceInputs.Known, hasFile(component.TokenFile(name))},
		Run: func(u *reactive.Unit) error {
			manager, _ := services.Of(u)
			release, _ := runningRelease.Of(u)
			inputs, _ := serviceInputs.Of(u)
			spec, err := specify(u, inputs)
			if err != nil {
				return err
			}
			if !manager.Current(release, spec) {
				if err := vetExtraArgs(manager, release, spec, option); err != nil {
					return err
				}
			}
			return manager.Ensure(release, spec)
		},
	}
}

func vetExtraArgs(manager *service.Manager, release service.Release, spec service.Spec, option string) error {
	if err := manager.Vet(release, spec); err != nil {
		return &options.Error{Option: option, Cause: err}
	}
	return nil
}

var setSysctls = reactive.Handler{
	Name: "set-sysctls",
	When: []reactive.Condition{notDying, clusterOptions.Known},
	Run: func(u *reactive.Unit) error {
		cluster, _ := clusterOptions.Of(u)
		return errors.Annotate(service.SetSysctls(u.Host, cluster.Sysctl), "cannot use option sysctl")
	},
}

// restartAction takes no turn: it changes no configuration, and the operator
// may need it while a roll is stuck.
var restartAction = reactive.NewAction("restart", func(u *reactive.Unit, _ struct{}) (reactive.Results, error) {
	release, err := runningRelease.Of(u)
	if errors.Is(err, reactive.Skip) {
		return nil, errors.New("cannot restart services that Muster has yet to start: see juju status")
	} else if err != nil {
		return nil, err
	}
	manager, _ := services.Of(u)
	results := reactive.Results{}
	for _, step := range []struct {
		name service.Name
		key  string
	}{
		{service.APIServer, "api-server.status"},
		{service.ControllerManager, "controller-manager.status"},
		{service.Scheduler, "kube-scheduler.status"},
	} {
		err := manager.Restart(release, step.name)
		if err == nil && step.name == service.APIServer {
			err = errors.Annotate(awaitAPIServer(u, manager), "cannot bring up the API server")
		}
		if err != nil {
			return results, err
		}
		results[step.key] = "restarted"
	}
	return results, nil
})
