package scenario_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

var bundleOrders = flag.Uint64("bundle-orders", 50, "random orders in which to relate each of the two bundles")

// releasedBundle is the shape of a bundle, as far as the control plane sees it.
type releasedBundle struct {
	name                         string
	controlPlanes, workers, etcd int
	balancer                     bool
}

var (
	charmedKubernetes = releasedBundle{name: "charmed-kubernetes", controlPlanes: 2, workers: 3, etcd: 3, balancer: true}
	kubernetesCore    = releasedBundle{name: "kubernetes-core", controlPlanes: 1, workers: 1, etcd: 1}
)

// deploy adds the bundle's relations in the order that seed gives. Between two
// relations, anything from no hook to every due hook runs.
func (b releasedBundle) deploy(t *testing.T, seed uint64) (*cluster.Cluster, *cluster.Pool) {
	c := cluster.Deploy(t, cluster.Options{
		Mode: cluster.Full, Units: b.controlPlanes, Seed: seed, Snaps: true, Unwatched: true,
		Config:  map[string]string{"channel": "1.35/stable"},
		Without: []string{"easyrsa", "etcd", "containerd", "calico"},
	})
	var workers *cluster.Pool
	steps := []func(){
		c.AddEasyRSA, c.AddContainerd, c.AddCalico,
		func() { workers = c.AddPool("kubernetes-worker", b.workers) },
		func() {
			c.AddEtcd()
			for range b.etcd - 1 {
				c.Application("etcd").AddUnit()
			}
		},
	}
	if b.balancer {
		c.Deploy("kubeapi-load-balancer", (&charms.LoadBalancer{Address: cluster.BalancerAddress}).Charm(), 1)
		for _, endpoint := range []string{"cp:loadbalancer-internal", "cp:loadbalancer-external"} {
			steps = append(steps, func() { c.Relate(endpoint, "kubeapi-load-balancer:lb-consumers") })
		}
	}
	random := rand.New(rand.NewPCG(seed, 0))
	for _, i := range random.Perm(len(steps)) {
		steps[i]()
		for range random.IntN(1 << random.IntN(7)) {
			c.Step()
		}
	}
	c.Settle()
	return c, workers
}

func TestBundlesSettleToActiveInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, b := range []releasedBundle{charmedKubernetes, kubernetesCore} {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			for seed := range *bundleOrders {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					c, workers := b.deploy(t, seed)
					requireUnitsActive(t, c)
					endpoint := c.Leader().Address()
					if b.balancer {
						endpoint = cluster.BalancerAddress
					}
					for _, w := range workers.Workers() {
						require.NoError(t, w.Waiting)
						assert.Empty(t, w.Conflicts)
						assert.Equal(t, []string{"https://" + endpoint + ":6443"}, w.Control.APIEndpoints)
						assert.NotEmpty(t, w.Control.DNSAddress)
						assert.True(t, c.Accepts(w.Kubelet))
					}
				})
			}
		})
	}
}

func TestFreshUnitsBehindABalancerStartAgainstTheirOwnAPIServers(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Units: 3})
	c.AddBalancer()
	balancer := c.Application("kubeapi-load-balancer").Leader()
	balancer.Pause()
	metal := c.AddPool("metal", 1)
	c.Settle()

	serverIn := func(cp *cluster.ControlPlane, path string) string {
		config, err := kubeconfig.Parse(cp.ReadFile(path))
		require.NoError(t, err)
		return config.Server
	}
	for _, cp := range c.ControlPlanes() {
		for _, service := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy"} {
			assert.True(t, cp.Machine.Active(service), "%s on %s", service, cp)
		}
		assert.Equal(t, hooktool.Waiting, cp.Status.State)
		assert.Contains(t, cp.Status.Message, "loadbalancer-internal")
	}
	assert.Zero(t, metal.Worker(0).Restarts, "a worker is not sent to an address that is about to change")

	balancer.Resume()
	c.Settle()
	requireUnitsActive(t, c)
	assert.Equal(t, []string{"https://" + cluster.BalancerAddress + ":6443"}, metal.Worker(0).Control.APIEndpoints)
	for _, cp := range c.ControlPlanes() {
		for _, path := range []string{
			host.AdminKubeconfig, "/root/cdk/kubeconfig", "/root/cdk/kubeproxyconfig",
			"/root/cdk/kubecontrollermanagerconfig", "/root/cdk/kubeschedulerconfig",
		} {
			assert.Equal(t, cp.Host.LocalAPIServer(), serverIn(cp, path), "%s on %s", path, cp)
		}
		assert.Equal(t, "https://"+cluster.BalancerAddress+":443", serverIn(cp, "/home/ubuntu/config"))
		assert.NoError(t, servingCertificate(t, cp).VerifyHostname(cluster.BalancerAddress))
	}
}

// The budget keeps a join cheap: Juju runs one tool call at a time, each as a process.
func TestAKubeControlHookStaysWithinItsBudget(t *testing.T) {
	const (
		toolCalls, callsPerApplication, processes = 60, 3, 3
		callsAboutOtherCharms                     = 39
	)
	c, workers := charmedKubernetes.deploy(t, 0)
	c.AddPool("gpu", 2)
	c.Settle()
	for _, cp := range c.ControlPlanes() {
		workers.Relation.SetUnitBag(workers.Worker(0).Unit, hooktool.Bag{"gpu": cp.Name})
		records := cp.Settle()
		require.Len(t, records, 1)
		hook := records[0]
		require.Equal(t, "kube-control-relation-changed", hook.Hook)

		others := 0
		for _, call := range hook.Calls {
			if concernsAnotherCharm(call) {
				others++
			}
		}
		t.Logf("%s: %d calls, %d of them about other charms; %q", hook, len(hook.Calls), others, hook.Commands)
		assert.LessOrEqual(t, others, callsAboutOtherCharms)
		assert.LessOrEqual(t, len(hook.Calls), toolCalls+2*callsPerApplication)
		assert.LessOrEqual(t, len(hook.Commands), processes)
		assert.Empty(t, hook.Writes)
	}
}

// concernsAnotherCharm picks out the calls that read addresses, or any relation
// but those that carry tokens.
func concernsAnotherCharm(call juju.Call) bool {
	carriesTokens := slices.ContainsFunc(call.Args, func(arg string) bool {
		endpoint, _, _ := strings.Cut(arg, ":")
		return endpoint == "peer" || endpoint == "kube-control" || endpoint == "tokens"
	})
	return call.Tool == "network-get" || call.Tool == "unit-get" || strings.HasPrefix(call.Tool, "relation-") && !carriesTokens
}
