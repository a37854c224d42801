package cluster

import (
	"github.com/muster-charm/muster/hooks/internal/model"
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
	set, err := templates.RBAC()
	if err != nil {
		return err
	}
	return model.Ensure(u, client, set, "give further rights in a role and binding of your own")
}

// registerAdmission has every API server ask the daemon on its own loopback.
// The registration is one object for all of them, so it trusts each unit's
// certificate.
func (f Feature) registerAdmission(u *reactive.Unit, client *kube.Client, certificates []byte) error {
	set, err := templates.Admission("https://"+host.LocalAddress(u.Host.Ports.Webhook)+"/admit", certificates)
	if err != nil {
		return err
	}
	if f.NoDaemon(u) {
		// It fails closed.
		return client.Discard(u.Context(), set)
	}
	return model.Ensure(u, client, set, "change what a pool may do in option pools")
}

// bindClients gives each related application's client tokens their pool's role.
func bindClients(u *reactive.Unit, client *kube.Client, l *identity.Ledger, rules pools.Rules) error {
	set, applications := kube.Set{Name: "pool-clients", Kinds: []kube.Kind{kube.ClusterRoleBindings}}, map[string][]string{}
	for _, application := range l.Applications() {
		role := rules.For(application).ClientRole
		set.Objects = append(set.Objects, kube.Binding("", kube.ObjectName("clients", application), identity.ClientGroupPrefix+application, role))
		applications[role] = append(applications[role], application)
	}
	if err := model.Ensure(u, client, set, "set client-role in option pools"); err != nil {
		return err
	}
	return reportMissingRoles(u, client, applications)
}

// reportMissingRoles blocks on a client-role that does not exist. Its binding
// is in place, so the rights arrive as soon as the role does.
func reportMissingRoles(u *reactive.Unit, client *kube.Client, applications map[string][]string) error {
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
