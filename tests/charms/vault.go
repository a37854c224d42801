package charms

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/vaultserver"
)

var vaultCharm = juju.MustParseCharm("name: vault\nprovides: {secrets: {interface: vault-kv}}")

// Vault is the vault charm, in front of a real server. It binds each login to
// loopback, from where the units call, and not to the unit's ingress address.
type Vault struct {
	*vaultserver.Server
	// Silent keeps it from answering, as a charm that is not yet authorised does.
	Silent bool
	// answered holds each unit's last request that got a token.
	answered map[string]string
}

// RefreshSecrets has the leader give every unit a new token in its next hook.
func (v *Vault) RefreshSecrets() { clear(v.answered) }

// Charm returns the charm to deploy.
func (v *Vault) Charm() *juju.Charm {
	v.answered = map[string]string{}
	return vaultCharm.With(reconciling(func(h *hook) {
		if v.Silent {
			return
		}
		server := juju.Bag{"vault_url": encode(v.URL)}
		if v.CA != nil {
			server["vault_ca"] = encode(base64.StdEncoding.EncodeToString(v.CA.Cert))
		}
		h.publishAll("secrets", server)
		if !h.Unit.IsLeader() {
			return
		}
		for _, id := range h.relations("secrets") {
			for _, r := range h.remotes(id) {
				mount, name := r.bag["secret_backend"], cmp.Or(r.bag["unit_name"], r.unit)
				request := fmt.Sprint(id, mount, r.bag["access_address"], r.bag["hostname"])
				whole := strings.HasPrefix(mount, "charm-") && r.bag["access_address"] != "" && r.bag["hostname"] != "" && r.bag["isolated"] == "false"
				if whole && v.answered[name] != request {
					role, token := v.Grant(mount, "charm-"+strings.ReplaceAll(name, "/", "-"), vaultserver.Loopback)
					h.publish(id, juju.Bag{name + "_role_id": encode(role), name + "_token": encode(token)})
					v.answered[name] = request
				}
			}
		}
	}))
}
