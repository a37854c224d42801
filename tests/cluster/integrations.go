package cluster

import (
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/vaultserver"
)

// AddHACluster deploys and relates the subordinate "hacluster". Give each unit
// a crm_attribute with Provide.
func (c *Cluster) AddHACluster() *charms.HACluster {
	c.t.Helper()
	hacluster := &charms.HACluster{}
	c.Deploy("hacluster", hacluster.Charm(), 0)
	c.relate("ha", "hacluster:ha")
	return hacluster
}

// AddIntegrator deploys and relates the integrator of "aws", "gcp" or "azure".
// Every machine's metadata service is a stand-in, which answers as all three.
func (c *Cluster) AddIntegrator(cloud string) (*charms.Integrator, *juju.Relation) {
	c.t.Helper()
	integrator := &charms.Integrator{Cloud: cloud}
	c.Deploy(cloud+"-integrator", integrator.Charm(), 1)
	return integrator, c.relate(cloud, cloud+"-integrator:clients")
}

// AddVault deploys the application "vault" in front of a real server, and relates it on vault-kv.
func (c *Cluster) AddVault(units int) (*charms.Vault, *juju.Relation) {
	c.t.Helper()
	vault := &charms.Vault{Server: vaultserver.Start(c.t, nil)}
	c.Deploy("vault", vault.Charm(), units)
	return vault, c.relate("vault-kv", "vault:secrets")
}

// Provide gives a Bare or Full unit one more program, by the name or path that a hook runs it by.
func (cp *ControlPlane) Provide(program string, run func(args ...string) ([]byte, error)) {
	others := cp.Host.Run
	provided := cp.counting(func(_ string, args ...string) ([]byte, error) { return run(args...) })
	cp.Host.Run = func(name string, args ...string) ([]byte, error) {
		if name == program {
			return provided(name, args...)
		}
		return others(name, args...)
	}
}
