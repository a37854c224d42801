package hooks

import (
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/templates"
)

var applyRBAC = reactive.Handler{
	Name: "apply-rbac",
	When: []reactive.Condition{isLeader, notDying},
	Run: withAPI(func(u *reactive.Unit, client *kube.Client) error {
		objects, err := templates.RBAC()
		if err != nil {
			return err
		}
		return ensureAll(u, client, objects, nil)
	}),
}

// registerAdmission has every API server ask the daemon on its own loopback.
// The registration is one object for all of them, so it trusts each unit's
// certificate.
var registerAdmission = reactive.Handler{
	Name: "register-admission",
	When: []reactive.Condition{isLeader, notDying},
	Run: withAPI(func(u *reactive.Unit, client *kube.Client) error {
		bundle, err := webhookCertificates(u)
		if err != nil {
			return err
		}
		objects, err := templates.NodeAdmission("https://"+host.LocalAddress(u.Host.Ports.Webhook)+"/admit", bundle)
		if err != nil {
			return err
		}
		if leavingForStock(u) {
			// It fails closed, and a stock unit has no daemon to ask.
			return client.Discard(u.Context(), objects[0], func(kube.Object) bool { return false })
		}
		return ensureAll(u, client, objects, nil)
	}),
}

// webhookCertificates returns the same bytes whichever unit asks.
func webhookCertificates(u *reactive.Unit) ([]byte, error) {
	own, err := webhookCert.Of(u)
	if err != nil {
		return nil, err
	}
	bags, err := controlPlaneBags.Of(u) // A new leader may not have joined every peer yet.
	if err != nil {
		return nil, err
	}
	certificates := []string{strings.TrimSpace(string(own))}
	for _, bag := range bags {
		if certificate := strings.TrimSpace(bag[webhookCertKey]); certificate != "" {
			certificates = append(certificates, certificate)
		}
	}
	slices.Sort(certificates)
	return []byte(strings.Join(slices.Compact(certificates), "\n") + "\n"), nil
}

// bindClients gives each related application's client tokens their pool's role.
var bindClients = reactive.Handler{
	Name: "bind-clients",
	When: []reactive.Condition{isLeader, notDying},
	Run: withAPI(func(u *reactive.Unit, client *kube.Client) error {
		ledger, err := servedLedger.Of(u)
		if err != nil {
			return err
		}
		rules, err := poolRules.Of(u)
		if err != nil {
			return err
		}
		var grants []kube.Grant
		for _, application := range ledger.Applications() {
			grants = append(grants, kube.Grant{
				Application: application,
				Group:       identity.ClientGroupPrefix + application,
				Role:        rules.For(application).ClientRole,
			})
		}
		if err := client.SetGrants(u.Context(), grants); err != nil {
			return err
		}
		return reportMissingRoles(u, client, grants)
	}),
}

// reportMissingRoles blocks on a client-role that does not exist. Its binding
// is in place, so the rights arrive as soon as the role does.
func reportMissingRoles(u *reactive.Unit, client *kube.Client, grants []kube.Grant) error {
	applications := map[string][]string{}
	for _, grant := range grants {
		applications[grant.Role] = append(applications[grant.Role], grant.Application)
	}
	delete(applications, pools.DefaultClientRole)
	for _, role := range sortedKeys(applications) {
		exists, err := client.HasClusterRole(u.Context(), role)
		if err != nil {
			return err
		}
		if !exists {
			u.Report(reactive.Blocked("client-role %s of %s does not exist: create that ClusterRole, or change option pools",
				role, identity.Some(applications[role], fewNames)))
		}
	}
	return nil
}
