package cluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster-charm/muster/tests/apiserver"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/juju"
)

// What the stand-ins publish. The addresses are from the range set aside for
// documentation, and nothing connects to them.
const (
	PodCIDR         = "192.168.0.0/16"
	BalancerAddress = "192.0.2.9"
	CoreDNSAddress  = "10.152.183.53"
	dryEtcdURL      = "https://192.0.2.10:2379"
)

// Pool is an application related on kube-control.
type Pool struct {
	*juju.Application
	// Set Schemas before the pool's first hook.
	*charms.Requirer
	Relation *juju.Relation

	cluster *Cluster
}

// AddPool deploys and relates an application of stock workers.
func (c *Cluster) AddPool(name string, units int) *Pool {
	c.t.Helper()
	return c.AddRequirer(name, charms.NewWorker(), units)
}

// AddRequirer is AddPool for any requirer, such as charms.NewClient.
func (c *Cluster) AddRequirer(name string, requirer *charms.Requirer, units int) *Pool {
	c.t.Helper()
	p := c.deployPool(name, requirer, units)
	p.Relate()
	return p
}

// AddRemotePool is AddPool for workers in another model.
func (c *Cluster) AddRemotePool(name string, units int) *Pool {
	c.t.Helper()
	p := c.deployPool(name, charms.NewWorker(), units)
	p.Relation = c.RelateAcrossModels(c.App.Name+":kube-control", name+":kube-control")
	return p
}

// AddCloudProvider adds a requirer that also makes the cloud provider external.
func (c *Cluster) AddCloudProvider() *Pool {
	c.t.Helper()
	p := c.AddRequirer("cloud-provider", charms.NewCloudProvider(), 1)
	c.relate("external-cloud-provider", "cloud-provider:external-cloud-provider")
	return p
}

func (c *Cluster) deployPool(name string, requirer *charms.Requirer, units int) *Pool {
	c.t.Helper()
	return &Pool{Application: c.Deploy(name, requirer.Charm(), units), Requirer: requirer, cluster: c}
}

// Relate relates the pool on kube-control, again once Relation is gone.
func (p *Pool) Relate() {
	p.cluster.t.Helper()
	p.Relation = p.cluster.relate("kube-control", p.Name+":kube-control")
}

// RelateTokens relates the pool on tokens, so its workers ask for metrics tokens.
func (p *Pool) RelateTokens() *juju.Relation {
	p.cluster.t.Helper()
	return p.cluster.relate("tokens", p.Name+":tokens")
}

// Worker returns the unit with a number.
func (p *Pool) Worker(number int) *charms.Worker {
	p.cluster.t.Helper()
	return p.Of(p.cluster.mustUnit(p.Application, number))
}

// Workers returns the units that are not gone.
func (p *Pool) Workers() []*charms.Worker {
	var workers []*charms.Worker
	for _, u := range p.Units() {
		workers = append(workers, p.Of(u))
	}
	return workers
}

// Add adds a unit.
func (p *Pool) Add() *charms.Worker { return p.Of(p.AddUnit()) }

// AddNumbered adds a unit with a number that no unit has reached yet.
func (p *Pool) AddNumbered(number int) *charms.Worker { return p.Of(p.AddUnitNumbered(number)) }

// Seat adds workers that have joined and asked, without running a hook; their
// agents stay paused. The control plane must have settled since the pool was
// added, and finds them in its next hook.
func (p *Pool) Seat(count int) {
	for range count {
		p.Relation.Seat(p.Application, func(u *juju.Unit) juju.Bag { return p.Of(u).Request() })
	}
}

func (c *Cluster) relate(endpoint, other string) *juju.Relation {
	c.t.Helper()
	return c.Relate(c.App.Name+":"+endpoint, other)
}

func (c *Cluster) addBundle() {
	c.t.Helper()
	for _, part := range []struct {
		name string
		add  func()
	}{{"easyrsa", c.AddEasyRSA}, {"etcd", c.AddEtcd}, {"containerd", c.AddContainerd}, {"calico", c.AddCalico}} {
		if !slices.Contains(c.options.Without, part.name) {
			part.add()
		}
	}
}

// AddEasyRSA deploys and relates the application "easyrsa".
func (c *Cluster) AddEasyRSA() {
	c.t.Helper()
	c.EasyRSA = &charms.EasyRSA{CA: c.CA}
	c.Deploy("easyrsa", c.EasyRSA.Charm(), 1)
	c.relate("certificates", "easyrsa:client")
}

// AddEtcd deploys and relates the application "etcd". A Packed cluster gets a
// real server.
func (c *Cluster) AddEtcd() {
	c.t.Helper()
	c.Etcd = &charms.Etcd{ConnectionString: dryEtcdURL, CA: c.CA.Cert, Client: must(c.CA.Client("etcd-client"))(c)}
	if c.options.Mode == Packed {
		server := c.RealEtcd()
		c.Etcd.ConnectionString, c.Etcd.Client = server.URL, server.Client
	}
	c.Deploy("etcd", c.Etcd.Charm(), 1)
	c.relate("etcd", "etcd:db")
}

// RealEtcd returns the etcd of a Packed cluster, starting it if need be.
func (c *Cluster) RealEtcd() *apiserver.Etcd {
	c.t.Helper()
	if c.etcd == nil {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
		defer cancel()
		dir := filepath.Join(c.dir, "etcd")
		c.check(os.Mkdir(dir, 0o700))
		var env []string
		if c.options.Thrifty {
			env = apiserver.ThriftyEtcd
		}
		c.etcd = must(apiserver.StartEtcd(ctx, dir, c.CA, env...))(c)
	}
	return c.etcd
}

// AddContainerd deploys and relates the subordinate "containerd".
func (c *Cluster) AddContainerd() {
	c.t.Helper()
	c.Containerd = &charms.Containerd{}
	c.Deploy("containerd", c.Containerd.Charm(), 0)
	c.relate("container-runtime", "containerd:containerd")
}

// AddCalico deploys and relates the subordinate "calico".
func (c *Cluster) AddCalico() {
	c.t.Helper()
	c.Calico = &charms.Calico{CIDR: PodCIDR}
	c.Deploy("calico", c.Calico.Charm(), 0)
	c.relate("cni", "calico:cni")
}

// AddBalancer deploys "kubeapi-load-balancer", and relates it as both the
// internal and the external balancer.
func (c *Cluster) AddBalancer() *charms.LoadBalancer {
	c.t.Helper()
	balancer := &charms.LoadBalancer{Address: BalancerAddress}
	c.Deploy("kubeapi-load-balancer", balancer.Charm(), 1)
	c.relate("loadbalancer-internal", "kubeapi-load-balancer:lb-consumers")
	c.relate("loadbalancer-external", "kubeapi-load-balancer:lb-consumers")
	return balancer
}

// AddCoreDNS deploys and relates the application "coredns".
func (c *Cluster) AddCoreDNS() *charms.CoreDNS {
	c.t.Helper()
	dns := &charms.CoreDNS{Address: CoreDNSAddress, Domain: "cluster.local", Port: "53"}
	c.Deploy("coredns", dns.Charm(), 1)
	c.relate("dns-provider", "coredns:dns-provider")
	return dns
}

// AddGrafanaAgent deploys and relates the subordinate "grafana-agent".
func (c *Cluster) AddGrafanaAgent() *charms.GrafanaAgent {
	c.t.Helper()
	agent := &charms.GrafanaAgent{}
	c.Deploy("grafana-agent", agent.Charm(), 0)
	c.relate("cos-agent", "grafana-agent:cos-agent")
	return agent
}

// AttachResources attaches cni-plugins and, unless Options.Snaps, kubernetes.
// Deploy does so, except for a Bare cluster or a Predecessor.
func (c *Cluster) AttachResources() {
	c.t.Helper()
	c.Attach("cni-plugins", must(cniPluginsResource())(c))
	switch {
	case c.options.Mode == Packed:
		c.Attach("kubernetes", must(realKubernetesResource())(c))
	case !c.options.Snaps:
		c.Attach("kubernetes", must(dryKubernetesResource())(c))
	}
}

// Attach supplies a file resource with the given content.
func (c *Cluster) Attach(resource string, content []byte) {
	c.t.Helper()
	path := filepath.Join(c.dir, resource+".tar.gz")
	c.check(os.WriteFile(path, content, 0o644))
	c.App.Attach(resource, path)
}
