package clients_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/clients"
	"github.com/muster-charm/muster/lib/pools"
)

var now = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)

func rights(t *testing.T, rules string) clients.Rights {
	parsed, err := pools.Parse(rules)
	require.NoError(t, err)
	return clients.For("vm", parsed.For("vm"), true, []string{"calico"})
}

func event(age time.Duration, verb, resource, name string, code int) string {
	return fmt.Sprintf(`{"verb":%q,"user":{"groups":["muster:clients:vm"]},"objectRef":{"resource":%q,"name":%q},"responseStatus":{"code":%d},"stageTimestamp":%q}`+"\n",
		verb, resource, name, code, now.Add(-age).Format(time.RFC3339))
}

func TestAdviceComesFromRecentWritesThatAreStillRefused(t *testing.T) {
	refused := event(0, "delete", "nodes", "n1", 403)
	const advice = "pool vm was refused delete nodes n1: pools rule {match: vm, client-role: cluster-admin} would allow it"
	reads := func(age time.Duration) string { return strings.Repeat(event(age, "get", "nodes", "n1", 200), 2000) }
	for name, c := range map[string]struct{ log, rules, want string }{
		"a write":                 {log: refused, want: advice},
		"deep in a long log":      {log: reads(time.Hour) + refused + reads(0), want: advice},
		"among broken lines":      {log: refused[:70] + "\n" + refused + refused[:70], want: advice},
		"a read":                  {log: event(0, "get", "secrets", "s", 403) + event(0, "list", "pods", "", 403)},
		"an old one":              {log: event(time.Hour, "delete", "nodes", "n1", 403)},
		"one made good":           {log: event(0, "create", "configmaps", "", 403) + event(0, "create", "configmaps", "c", 201)},
		"one that a rule lifted":  {log: refused, rules: "[{match: vm, client-role: cluster-admin}]"},
		"a name that is a ruse":   {log: event(0, "delete", "nodes", "n1; {\n", 403), want: strings.Replace(advice, "n1", "n1? ?", 1)},
		"the ingress, when tight": {event(0, "get", "namespaces", "ingress-nginx-vm", 403), "[{match: vm, client-role: muster:worker}]", "pool vm was refused get namespaces ingress-nginx-vm: pools rule {match: vm, client-role: auto} would allow it"},
	} {
		refusals, err := clients.Refusals(strings.NewReader(c.log), now.Add(-time.Minute))
		require.NoError(t, err, name)
		assert.Equal(t, c.want, rights(t, c.rules).Advice(refusals, nil), name)
	}
}

func TestANameThatIsTakenIsNotAdvised(t *testing.T) {
	nameless := clients.For("vm", pools.Pool{Settings: pools.Settings{ClientRole: pools.AutoRole}}, true, nil)
	refusals, err := clients.Refusals(strings.NewReader(event(0, "get", "namespaces", "ingress-nginx-gpu", 403)), now)
	require.NoError(t, err)
	assert.Contains(t, nameless.Advice(refusals, []string{"cp"}), "{match: vm, name: gpu}")
	assert.Contains(t, nameless.Advice(refusals, []string{"cp", "gpu"}), "gpu is another application's name here")
}

func TestWithoutAdmissionAPoolsRoleOnlyReads(t *testing.T) {
	var role struct {
		Rules []struct{ Resources, Verbs []string }
	}
	require.NoError(t, rights(t, "").Objects(false)[0].Decode(&role))
	require.NotEmpty(t, role.Rules)
	for _, rule := range role.Rules {
		assert.Subset(t, []string{"get", "list", "watch"}, rule.Verbs)
		assert.NotContains(t, rule.Resources, "secrets")
	}
}

func TestTheCertificateCannotBecomeAnAccountsToken(t *testing.T) {
	write := func(kind string) error {
		return clients.Check("vm", clients.Write{
			Target: clients.Target{Resource: "secrets", Namespace: "ingress-nginx-vm", Name: "default-ssl-certificate"},
			New:    fmt.Appendf(nil, `{"type":%q}`, kind),
		})
	}
	assert.NoError(t, write("Opaque"))
	assert.ErrorContains(t, write("kubernetes.io/service-account-token"), "cannot set type")
}
