package scenario_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

var policyFile = state.Record[claim.Policy]{Path: host.JoinedDir + "/" + claim.PolicyFile}

func (r rig) invite(params juju.Params) token.Value {
	r.t.Helper()
	return token.Value(r.act("create-join-token", params)["token"])
}

func (r rig) joinPolicy(cp *cluster.ControlPlane) claim.Policy {
	r.t.Helper()
	policy, err := policyFile.Load(cp.Host)
	require.NoError(r.t, err)
	return policy
}

func TestAJoinTokenIsListedAuditedAndRevokedLikeAnyOther(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Mode: cluster.Full, Units: 2}, 1)
	r.WaitActive()
	assert.False(t, policyFile.Exists(r.Leader().Host))
	assert.Empty(t, objectText(r.Cluster, claim.SettingsPath))
	r.MustAdmin(http.MethodPost, "/api/v1/namespaces/default/secrets", `{"metadata":{"name":"theirs"}}`, nil)
	for message, params := range map[string]juju.Params{
		"cannot use pool":                  {"pool": "Web"},
		"vm is an application":             {"pool": "vm"},
		"cp is an application":             {"pool": "cp"},
		"cannot use ttl":                   {"pool": "web", "ttl": "soon"},
		"the minimum is 1m":                {"pool": "web", "ttl": "5s"},
		"the minimum is 1h":                {"pool": "web", "ttl": "30m", "secret": "default/web"},
		"cannot use max-nodes":             {"pool": "web", "max-nodes": -1},
		"cannot use name-pattern":          {"pool": "web", "name-pattern": "web-["},
		"cannot use server":                {"pool": "web", "server": "http://192.0.2.1:6443"},
		"give <namespace>/<name>":          {"pool": "web", "secret": "web"},
		"namespace nowhere does not exist": {"pool": "web", "secret": "nowhere/web"},
		"is not Muster's":                  {"pool": "web", "secret": "default/theirs"},
	} {
		r.fails(r.Leader(), "create-join-token", params, message)
	}
	dry := r.Leader().Run("create-join-token", juju.Params{"pool": "web", "dry-run": true})
	assert.Empty(t, cluster.Changes(dry))
	assert.Contains(t, dry.Results["warning"], "depend on one control-plane unit")
	assert.NotContains(t, dry.Results, "token")

	results := r.act("create-join-token", juju.Params{"pool": "web", "ttl": "10d", "max-nodes": 3, "name-pattern": "web-*", "reason": "for the sale"})
	tok := token.Value(results["token"])
	r.requireAccepted(tok)
	assert.Equal(t, tok.ID(), results["token-id"])
	assert.Contains(t, results["cloud-init"], tok.Reveal())
	assert.Contains(t, r.vm.Relation.UnitBag(r.Leader().Unit)["api-endpoints"], `"`+results["server"]+`"`)
	assert.Equal(t, strings.TrimSpace(string(r.Leader().ReadFile(host.CACert))), strings.TrimSpace(results["ca"]))
	assert.Contains(t, objectText(r.Cluster, claim.SettingsPath), cluster.PodCIDR)
	for _, cp := range r.ControlPlanes() {
		policy := r.joinPolicy(cp)
		terms := policy.JoinTokens[tok.ID()]
		assert.Equal(t, []any{"web", 3, "web-*"}, []any{terms.Pool, terms.MaxNodes, terms.NamePattern})
		assert.Len(t, policy.Units, 3)
		assert.Contains(t, string(cp.ReadFile(host.AuditFile)), "create-join-token: for the sale")
	}
	entries := r.list(r.CP(1), juju.Params{"role": "join", "application": "web"})
	require.Len(t, entries, 1)
	assert.Equal(t, []string{"muster:joiners", "muster:joiners:web"}, entries[0].Groups)
	r.UpdateStatus()
	assert.Empty(t, cluster.Changes(r.UpdateStatus()...))

	r.pass(4 * day)
	assert.NotContains(t, r.Leader().Status.Message, "join token")
	r.pass(day)
	assertUnitStatus(t, r.Leader(), hooktool.Active, "join token "+tok.ID()+" of pool web expires at "+results["expires"])

	r.act("revoke-tokens", juju.Params{"token-id": tok.ID()})
	r.requireRefused(tok)
	assert.Empty(t, r.joinPolicy(r.CP(1)).JoinTokens)
	assert.Empty(t, r.joinPolicy(r.CP(1)).Roll.Tombstones, "the nodes that joined with it stay")
	assert.NotContains(t, r.Leader().Status.Message, "join token")

	r.AddPool("web", 1)
	r.Settle()
	assert.Contains(t, r.Leader().Status.Message, "web is both an application and a pool of joined nodes")
}

func TestASecretAlwaysHoldsAJoinTokenWithTimeLeft(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Mode: cluster.Full}, 0)
	const path = "/api/v1/namespaces/default/secrets/web"
	current := func() token.Value {
		var secret kube.Secret
		r.MustAdmin(http.MethodGet, path, "", &secret)
		assert.Equal(t, "cloud-config", string(secret.Data["format"]))
		assert.Contains(t, string(secret.Data["value"]), string(secret.Data["token"]))
		return token.Value(secret.Data["token"])
	}
	first := r.invite(juju.Params{"pool": "web", "ttl": "2h", "secret": "default/web"})
	require.Equal(t, first.ID(), current().ID())
	r.UpdateStatus()
	assert.Empty(t, cluster.Changes(r.UpdateStatus()...))

	r.pass(time.Hour)
	second := current()
	require.NotEqual(t, first.ID(), second.ID())
	r.Use(second)
	r.pass(overlap)
	r.pass(overlap)
	r.requireAccepted(first, second)
	assert.NotContains(t, r.Leader().Status.Message, "join token")

	r.pass(20 * time.Hour) // Juju has been down for ten TTLs.
	third := current()
	r.requireAccepted(third)
	r.requireRefused(first, second)

	r.act("revoke-tokens", juju.Params{"token-id": third.ID()})
	fourth := current()
	r.requireRefused(third)
	r.requireAccepted(fourth)

	r.act("revoke-tokens", juju.Params{"token-id": fourth.ID(), "reissue": false})
	assert.Empty(t, objectText(r.Cluster, path))
	assert.Empty(t, r.list(r.Leader(), juju.Params{"role": "join"}))
}
