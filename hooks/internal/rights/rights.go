// Package rights keeps what decides who may do what in Kubernetes: admission,
// Muster's roles, and each pool's binding.
package rights

import (
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/clients"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
)

// Feature is the handlers of rights, and what they need of others.
type Feature struct {
	API reactive.Input[*kube.Client]
	// WebhookCerts are the certificates of every unit's daemon.
	WebhookCerts reactive.Input[[]byte]
	// NoDaemon says that some unit is about to run without that daemon.
	NoDaemon reactive.Input[bool]
	// Networks are the names of the related network applications, and of their files.
	Networks reactive.Input[[]string]
}

// These hold once admission, Muster's own roles and the pools' bindings are as they should be.
var admitting, rolesApplied, bound reactive.Result[struct{}]

// Handlers implements reactive.Feature. A pool's own role is safe only behind
// admission, so it comes after that, and goes before it.
func (f Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{phase.Cluster: {
		{Name: "announce-admission", When: reactive.Has(f.WebhookCerts), Run: reactive.With(model.PeerRelation, announceAdmission)},
		{Name: "register-admission", Gives: &admitting, When: model.Leading, Run: model.UsingAPI(reactive.With3(f.API, f.admission, f.NoDaemon, registerAdmission))},
		{Name: "apply-rbac", Gives: &rolesApplied, When: model.Leading, Run: model.UsingAPI(reactive.With(f.API, applyRBAC))},
		{
			Name: "bind-clients", Gives: &bound, When: reactive.All(reactive.Has(admitting.Of), reactive.Has(rolesApplied.Of)),
			Run: model.UsingAPI(reactive.With3(f.API, f.Pools, unitsWithOldDaemon, f.bindClients)),
		},
		{Name: "note-admitted", When: reactive.Has(bound.Of), Run: reactive.With2(model.PeerRelation, f.NoDaemon, noteAdmitted)},
		{Name: "withdraw-admission", When: reactive.Has(bound.Of), Run: model.UsingAPI(reactive.With3(f.API, f.admission, f.NoDaemon, withdrawAdmission))},
		{Name: "bind-certificates", When: reactive.Has(bound.Of), Run: model.UsingAPI(reactive.With2(f.API, f.Pools, bindCertificates))},
		{Name: "deny-ingress", When: reactive.Has(bound.Of), Run: model.UsingAPI(reactive.With2(f.API, f.Pools, denyIngress))},
		{Name: "check-roles", When: reactive.Has(bound.Of), Run: model.UsingAPI(reactive.With2(f.API, f.Pools, reportMissingRoles))},
		{Name: "report-refusals", Run: reactive.With2(f.Pools, f.NoDaemon, reportRefusals)},
	}}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }

// Pools are the rights of each application on kube-control, in order.
func (f Feature) Pools(u *reactive.Unit) ([]clients.Rights, error) {
	return reactive.Gather(u, func(g *reactive.Gathering) (all []clients.Rights) {
		l, rules, networks := reactive.Get(g, ledger.Current), reactive.Get(g, ledger.PoolRules), reactive.Get(g, f.Networks)
		if l == nil {
			return nil
		}
		for _, application := range l.Applications() {
			pool := rules.For(application)
			if pool.Name == u.Env.Application() {
				pool.Name = "" // Its ingress would run on the control plane's Nodes.
			}
			all = append(all, clients.For(application, pool, l.IsNodePool(application), networks))
		}
		return all
	})
}
