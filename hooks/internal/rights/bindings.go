package rights

import (
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/clients"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/words"
	"github.com/muster-charm/muster/templates"
)

func applyRBAC(u *reactive.Unit, client *kube.Client) error {
	set, err := templates.RBAC()
	if err != nil {
		return err
	}
	return model.Ensure(u, client, set, "give further rights in a role and binding of your own")
}

// bindClients gives each application's client tokens their role. While some
// unit's daemon would refuse what a pool's own role allows, a pool that has
// another role keeps it.
func (f Feature) bindClients(u *reactive.Unit, client *kube.Client, all []clients.Rights, oldDaemons []string) error {
	noDaemon, err := f.NoDaemon(u)
	if err != nil {
		return err
	}
	set := kube.Set{Name: "pool-clients", Kinds: []kube.Kind{kube.ClusterRoles, kube.ClusterRoleBindings}}
	superseded := map[string]bool{}
	for _, r := range all {
		set.Objects = append(set.Objects, r.Objects(!noDaemon)...)
		superseded[r.PlainBinding()] = r.Tailored()
	}
	set.Leave = func(live kube.Object) bool {
		if len(oldDaemons) == 0 || !superseded[live.Name] {
			return false
		}
		u.Report(reactive.Waiting("workers keep their earlier rights until this release of Muster runs on %s", words.List(oldDaemons, words.InStatus)))
		return true
	}
	return model.Ensure(u, client, set, "set client-role in option pools")
}

// bindCertificates has to wait for each worker to make its namespace.
func bindCertificates(u *reactive.Unit, client *kube.Client, all []clients.Rights) error {
	set := kube.Set{Name: "ingress-certificates", Kinds: []kube.Kind{kube.RoleBindings}}
	for _, r := range all {
		if !r.Ingress || r.Name == "" {
			continue
		}
		namespace, err := client.Live(u.Context(), kube.Namespaces.Object("", r.IngressNamespace()))
		if err != nil {
			return err
		}
		var state struct{ Status struct{ Phase string } }
		if namespace.Exists() && namespace.Decode(&state) == nil && state.Status.Phase == "Active" {
			set.Objects = append(set.Objects, r.CertificateBinding())
		}
	}
	return model.Ensure(u, client, set, "set ingress in option pools")
}

// denyIngress takes its rights from an ingress that ran before a rule denied it.
func denyIngress(u *reactive.Unit, client *kube.Client, all []clients.Rights) error {
	var denied kube.Set
	for _, r := range all {
		if r.Tailored() && !r.Ingress && r.Name != "" {
			denied.Objects = append(denied.Objects, r.IngressBinding())
		}
	}
	return client.Discard(u.Context(), denied)
}

func reportMissingRoles(u *reactive.Unit, client *kube.Client, all []clients.Rights) error {
	applications := map[string][]string{}
	for _, r := range all {
		if !r.Tailored() && r.Role != pools.AdminRole {
			applications[r.Role] = append(applications[r.Role], r.Application)
		}
	}
	for _, role := range sets.Sorted(applications) {
		exists, err := client.HasClusterRole(u.Context(), role)
		if err != nil {
			return err
		}
		// Its binding is in place, so the rights arrive as soon as the role does.
		if !exists {
			u.Report(reactive.Blocked("client-role %s of %s does not exist: create that ClusterRole, or change option pools",
				role, words.List(applications[role], words.InStatus)))
		}
	}
	return nil
}
