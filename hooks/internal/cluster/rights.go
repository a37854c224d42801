package cluster

import (
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/words"
	"github.com/muster-charm/muster/templates"
)

// These hold whether admission, and Muster's own roles, are in place.
var admitting, rolesApplied reactive.Result[struct{}]

func applyRBAC(u *reactive.Unit, client *kube.Client) error {
	objects, err := templates.RBAC()
	if err != nil {
		return err
	}
	return ensureAll(u, client, objects, nil)
}

// registerAdmission has every API server ask the daemon on its own loopback.
// The registration is one object for all of them, so it trusts each unit's
// certificate.
func (f Feature) registerAdmission(u *reactive.Unit, client *kube.Client, certificates []byte) error {
	objects, err := templates.NodeAdmission("https://"+host.LocalAddress(u.Host.Ports.Webhook)+"/admit", certificates)
	if err != nil {
		return err
	}
	if f.NoDaemon(u) {
		// It fails closed.
		return client.Discard(u.Context(), objects[0], func(kube.Object) bool { return false })
	}
	return ensureAll(u, client, objects, nil)
}

// bindClients gives each related application's client tokens their pool's role.
func bindClients(u *reactive.Unit, client *kube.Client, l *identity.Ledger, rules pools.Rules) error {
	var roles []kube.PoolRole
	for _, application := range l.Applications() {
		roles = append(roles, kube.PoolRole{
			Application: application,
			Group:       identity.ClientGroupPrefix + application,
			Role:        rules.For(application).ClientRole,
		})
	}
	if err := client.SetPoolRoles(u.Context(), roles); err != nil {
		return err
	}
	return reportMissingRoles(u, client, roles)
}

// reportMissingRoles blocks on a client-role that does not exist. Its binding
// is in place, so the rights arrive as soon as the role does.
func reportMissingRoles(u *reactive.Unit, client *kube.Client, roles []kube.PoolRole) error {
	applications := map[string][]string{}
	for _, r := range roles {
		applications[r.Role] = append(applications[r.Role], r.Application)
	}
	delete(applications, pools.DefaultClientRole)
	for _, role := range sets.Sorted(applications) {
		exists, err := client.HasClusterRole(u.Context(), role)
		if err != nil {
			return err
		}
		if !exists {
			u.Report(reactive.Blocked("client-role %s of %s does not exist: create that ClusterRole, or change option pools",
				role, words.List(applications[role], words.InStatus)))
		}
	}
	return nil
}
