package charms

import (
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/pki"
)

var (
	etcdCharm = juju.MustParseCharm(`
name: etcd
provides:
  db: {interface: etcd}
`)
	coreDNSCharm = juju.MustParseCharm(`
name: coredns
provides:
  dns-provider: {interface: kube-dns}
`)
)

// Etcd is the etcd charm. It publishes the way to a server that runs elsewhere.
type Etcd struct {
	ConnectionString string
	CA               []byte
	Client           pki.Pair
}

// Charm returns the charm to deploy.
func (e *Etcd) Charm() *juju.Charm {
	return etcdCharm.With(reconciling(func(h *hook) {
		h.publishAll("db", juju.Bag{
			"connection_string": e.ConnectionString,
			"client_ca":         string(e.CA),
			"client_cert":       string(e.Client.Cert),
			"client_key":        string(e.Client.Key),
			"version":           "3.4.22",
		})
	}))
}

// CoreDNS is the coredns charm. An empty field is left out.
type CoreDNS struct{ Address, Domain, Port string }

// Charm returns the charm to deploy.
func (c *CoreDNS) Charm() *juju.Charm {
	return coreDNSCharm.With(reconciling(func(h *hook) {
		h.publishAll("dns-provider", juju.Bag{"sdn-ip": c.Address, "domain": c.Domain, "port": c.Port})
	}))
}
