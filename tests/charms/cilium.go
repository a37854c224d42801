package charms

import "github.com/muster-charm/muster/tests/juju"

var ciliumCharm = juju.MustParseCharm(`
name: cilium
subordinate: true
requires:
  cni: {interface: kubernetes-cni, scope: container}
`)

// Cilium is the cilium charm, from 1.33 on.
type Cilium struct {
	CIDR string
	// Restarts counts the changes of a principal's kubeconfig-hash. Each deletes
	// that machine's link, and restarts the agent on every node.
	Restarts int

	hashes map[*juju.Unit]string
}

// Charm returns the charm to deploy.
func (c *Cilium) Charm() *juju.Charm {
	c.hashes = map[*juju.Unit]string{}
	return ciliumCharm.With(reconciling(func(h *hook) {
		for _, id := range h.relations("cni") {
			h.publish(id, juju.Bag{"cidr": c.CIDR, "cni-conf-file": "05-cilium.conf"})
			merged, _ := merge(h.remotes(id), 0)
			if last := c.hashes[h.Unit]; last != "" && last != merged["kubeconfig-hash"] {
				c.Restarts++
			}
			c.hashes[h.Unit] = merged["kubeconfig-hash"]
		}
	}))
}
