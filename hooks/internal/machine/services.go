package machine

import (
	"cmp"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

// neighbourSpec makes the Spec of one of the API server's neighbours.
type neighbourSpec func(*reactive.Unit, component.Cluster) (service.Spec, error)

func controllerManagerSpec(_ *reactive.Unit, c component.Cluster) (service.Spec, error) {
	return c.ControllerManager()
}

func schedulerSpec(_ *reactive.Unit, c component.Cluster) (service.Spec, error) { return c.Scheduler() }

func (f Feature) kubeletSpec(u *reactive.Unit, c component.Cluster) (service.Spec, error) {
	node, err := reactive.Gather(u, func(g *reactive.Gathering) component.Node {
		node := reactive.Get(g, thisNode)
		node.RuntimeSocket = reactive.Get(g, f.Runtime).Socket
		dns := reactive.Get(g, f.DNS)
		node.DNSAddress, node.DNSDomain = dns.Address, dns.Domain
		return node
	})
	if err != nil || node.RuntimeSocket == "" {
		return service.Spec{}, cmp.Or(err, error(reactive.Skip)) // The relation's own handler says what is missing.
	}
	return c.Kubelet(node)
}

func proxySpec(u *reactive.Unit, c component.Cluster) (service.Spec, error) {
	node, err := thisNode(u)
	if err != nil {
		return service.Spec{}, err
	}
	return c.Proxy(node)
}

// thisNode is the one source of the name that the kubelet and kube-proxy share.
func thisNode(u *reactive.Unit) (component.Node, error) {
	return reactive.Gather(u, func(g *reactive.Gathering) component.Node {
		return component.Node{Name: reactive.Get(g, model.NodeName), IPs: reactive.Get(g, model.OwnAddresses).NodeIPs}
	})
}

// serviceHandler returns the handler that keeps one of the API server's neighbours running.
func (f Feature) serviceHandler(name service.Name, specify neighbourSpec) reactive.Handler {
	run := func(u *reactive.Unit, release service.Release, shared component.Cluster, turn *restartTurn) error {
		c, err := planChange(u, name, releasePlan{Installed: release, Wanted: release}, shared, asItIs, func(shared component.Cluster) (service.Spec, error) {
			spec, err := specify(u, shared)
			spec.Env = shared.Environment(spec)
			return spec, err
		})
		if err != nil {
			return err
		}
		if err := runNeighbour(u, c, turn); err != nil {
			return err
		}
		neighbourRuns[name].Set(u, true)
		return nil
	}
	return reactive.Handler{
		Name:  "run-" + string(name),
		Gives: neighbourRuns[name],
		When:  reactive.All(model.Staying, model.HasFile(component.TokenFile(name))),
		Run:   reactive.With3(Running, f.sharedInputs, ownTurn, run),
	}
}

// runNeighbour takes a turn only to try options that the leader does not run yet.
func runNeighbour(u *reactive.Unit, c *change, turn *restartTurn) error {
	known, err := sharedFindings(u)
	if err != nil {
		return err
	}
	untried := len(c.attempt.Options) > 0 && digestOf(c.next.Options) != digestOf(known.Good[c.name])
	if c.due && untried && !c.down && !turn.given() {
		return turn.await(u, c.name)
	}
	_, err = c.carryOut(u)
	return err
}

func noteCautions(u *reactive.Unit, o options.Cluster) error {
	for _, line := range component.Cautions(o) {
		u.Warn("%s", line)
	}
	return nil
}

func setSysctls(u *reactive.Unit, o options.Cluster) error {
	err := service.SetSysctls(u.Host, o.Sysctl)
	if u.Host.InContainer() {
		return err
	}
	return errors.Annotate(err, "cannot use option sysctl")
}
