package scenario_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/stock"
)

const readyForStock = "ready for the stock charm"

func (r *stockRig) createUser(name, ttl string) token.Value {
	r.t.Helper()
	r.act("user-create", juju.Params{"name": name, "groups": "dev", "ttl": ttl})
	return tokenIn(r.t, r.Leader().ReadFile("/home/ubuntu/"+name+"-kubeconfig"))
}

func TestGoingBackWorksAndRevivesNothing(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Name: "kubernetes-control-plane", Units: 2, Unwatched: true}})
	key, name := string(r.Leader().ReadFile(host.ServiceAccountKey)), r.workers[0].Control.ClusterTag
	dead := map[string]token.Value{
		"admin": r.workers[0].Client, "proxy": r.workers[0].Proxy, "kubelet": r.workers[0].Kubelet,
		"row": r.old["row"], "bob": r.old["made-by-hand"],
	}
	r.takeOver()
	r.Attach("kubernetes", kubernetesTarball(t, "v1.35.1"))
	r.Settle()
	r.rotateAway()
	r.act("revoke-tokens", juju.Params{"token-id": r.people("shared")[0].TokenID})
	r.act("user-delete", juju.Params{"name": "bob"})
	r.act("user-delete", juju.Params{"name": "carol"})
	dead["expired"] = r.createUser("erin", "1h")
	dead["expiring"] = r.createUser("gus", "30d")
	alive := map[string]token.Value{"ann": r.old["auth-ann-1111111111"], "frank": r.createUser("frank", "0")}
	r.pass(2 * time.Hour)
	r.site.AddSecret("restored-with-etcd", "Opaque", dead["bob"].Reveal(), "bob", "")
	were := stock.Who(r.Leader(), alive)
	require.Len(t, were, 2)

	r.fails(r.CP(1), "prepare-rollback", nil, "juju run kubernetes-control-plane/leader prepare-rollback")
	results := r.site.Follow(goBackPage, "Prepare")
	assert.Equal(t, []string{"1", "1"}, []string{results["deleted-secrets"], results["expired-tokens"]})
	assert.Equal(t, dead["expiring"].ID(), results["ended-tokens"])
	r.fails(r.Leader(), "get-kubeconfig", nil, "the stock charm would accept it for ever")
	for _, cp := range r.ControlPlanes() {
		assertUnitSays(t, cp, hooktool.Active, readyForStock)
		assert.True(t, cp.Machine.Active(stock.APIServerUnit))
		assert.Empty(t, cp.Host.Glob("/etc/systemd/system/kube*"), "units that the stock charm would not stop")
	}
	dead["monitoring"] = r.old["auth-system-monitoring-q4abx7k2m9"]
	r.Leader().APIDown = true
	r.act("revoke-tokens", juju.Params{"token-id": r.people("adopted")[2].TokenID})
	assert.NotContains(t, r.Leader().Status.Message, readyForStock, "its Secret is still there")
	r.Leader().APIDown = false
	r.UpdateStatus()
	assertUnitSays(t, r.Leader(), hooktool.Active, readyForStock)
	assert.True(t, key == r.Peers().AppBag(r.App)["service-account-key"], "the peers have another key")

	r.AfterHook(func(record *juju.Record) {
		if record.Unit.Application == r.App {
			r.requireWorkers(record)
			r.requireDead(record, dead)
			require.Equal(t, were, stock.Who(r.On(record.Unit), alive), record.String())
		}
	})
	musters := r.workers[0].Kubelet
	r.site.Follow(goBackPage, "Refresh")
	r.site.Follow(goBackPage, "Clean up")
	r.requireDead("the clean-up", map[string]token.Value{"kubelet": musters})
	r.requireDead("the clean-up", dead)
	r.requireWorkers("the clean-up")
	assert.Equal(t, were, stock.Who(r.CP(1), alive))
	assert.Equal(t, "Ready", r.Leader().Status.Message)
	assert.False(t, r.workers[0].Kubelet.IsMuster() || r.workers[1].Kubelet.IsMuster())
	assert.Equal(t, name, r.workers[0].Control.ClusterTag)

	// And back to Muster, the follower first.
	r.old = r.site.SecretTokens()
	r.were = stock.Who(r.Leader(), r.old)
	r.Leader().HoldCharm()
	r.site.Refresh()
	r.Settle()
	assert.NotContains(t, r.CP(1).Status.Message, readyForStock)
	r.Leader().ReleaseCharm()
	r.Settle()
	requireUnitsActive(t, r.Cluster)
	r.requireOldTokens("coming back", r.ControlPlanes()...)
	r.rotateAway() // This ends the tokens of Muster's first time, and the next ends the stock charm's.
	r.rotateAway()
	assert.True(t, r.workers[0].Kubelet.IsMuster() && r.workers[1].Kubelet.IsMuster())
	assert.Equal(t, []string{"admin"}, usersOf(r.people("shared")))
	assert.NotContains(t, r.Leader().Status.Message, readyForStock)
	assert.True(t, key == string(r.CP(1).ReadFile(host.ServiceAccountKey)), "the key has changed")
}

func TestTokensWithATTLAreKeptForTheStockCharmOnlyIfAsked(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Unwatched: true}})
	r.takeOver()
	frank := r.createUser("frank", "30d")
	assert.Contains(t, r.act("prepare-rollback", juju.Params{"keep-expiring": true})["warning"], frank.ID())
	r.requireAccepted(frank)
}

func TestATakeoverThatTheLeaderNeverBeganIsUndoneByARefresh(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Units: 2, Unwatched: true}})
	r.Leader().HoldCharm()
	r.site.Refresh()
	r.Settle()
	assertUnitSays(t, r.CP(1), hooktool.Waiting, "the stock charm's tokens work on until the leader has taken over")
	assert.Contains(t, r.CP(1).MustRun("prepare-rollback", nil)["note"], "nothing to prepare")

	r.site.RefreshBack()
	r.Leader().ReleaseCharm()
	r.Settle()
	assert.NotContains(t, r.CP(1).Machine.Command(stock.WebhookUnit), "serve")
	r.requireOldTokens("going back", r.ControlPlanes()...)
	r.takeOver()
	r.requireOldTokens("a second try", r.ControlPlanes()...)
	assert.True(t, r.workers[0].Kubelet.IsMuster())
}

func TestDeletingARowAfterGoingBackEndsItsToken(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Unwatched: true}})
	r.takeOver()
	r.act("prepare-rollback", nil)
	r.site.RefreshBack()
	r.Settle()
	r.requireOldTokens("going back", r.Leader())

	r.Leader().WriteFile(host.TokenFile, nil)
	r.requireDead("its row was deleted", map[string]token.Value{"row": r.old["row"]})
}

func TestAUnitThatTheStockCharmAddedCanLeadTheWayBackToMuster(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Name: "kubernetes-control-plane", Unwatched: true}})
	r.takeOver()
	r.rotateAway()
	r.act("prepare-rollback", nil)
	r.site.RefreshBack()
	r.Settle()
	r.site.Follow(goBackPage, "Clean up")
	newcomer := r.AddControlPlane()
	r.Settle()
	newcomer.Elect()
	r.Settle()
	dave := r.site.AddSecret("auth-dave-3333333333", "juju.is/token-auth", "dave::Gg77", "dave", "dev")
	r.workers = r.workers[:1] // A new stock leader does not name vm/0's Juju secret until it changes.

	r.CP(0).HoldCharm()
	r.site.Refresh()
	r.Settle()
	assert.NotContains(t, newcomer.Status.Message, readyForStock)
	assert.True(t, newcomer.Accepts(dave), "the stock charm's tokens are not in the ledger")
	r.requireWorkers("the leader came back")

	r.CP(0).ReleaseCharm()
	r.Settle()
	requireUnitsActive(t, r.Cluster)
	r.requireAccepted(dave)
	r.requireWorkers("coming back")
}

func TestAResourceAttachedWhileLeavingIsUsedOnStaying(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Unwatched: true}})
	r.takeOver()
	r.act("prepare-rollback", nil)
	r.Attach("kubernetes", kubernetesTarball(t, "v1.35.1"))
	r.Settle()
	require.True(t, r.Leader().Machine.Active(stock.APIServerUnit))

	r.act("prepare-rollback", juju.Params{"cancel": true})
	assert.True(t, r.Leader().Machine.Active("kube-apiserver"), "the API server still runs from its snap")
}

func TestARollbackCanBeCalledOff(t *testing.T) {
	t.Parallel()
	const admission = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/muster-nodes"
	r := rig{Cluster: startServices(t, cluster.Options{Config: map[string]string{"channel": "1.34/stable"}}), t: t}
	cp := r.Leader()
	admitting := func() bool {
		status, _ := r.Admin("GET", admission, "")
		return status < 300
	}
	cp.APIDown = true
	r.fails(cp, "prepare-rollback", nil, "cannot delete the Secrets of revoked tokens")
	cp.APIDown = false

	r.act("prepare-rollback", nil)
	assertUnitSays(t, cp, hooktool.Active, readyForStock)
	assert.False(t, admitting())
	assert.Empty(t, cluster.Changes(r.UpdateStatus()...))

	// The stock webhook would take the revoked token in root's kubeconfig.
	r.act("revoke-tokens", juju.Params{"unit": cp.Name, "reissue": false})
	assert.NotContains(t, cp.Status.Message, readyForStock)
	r.act("rotate-tokens", juju.Params{"unit": cp.Name})

	r.act("prepare-rollback", juju.Params{"cancel": true})
	requireUnitsActive(t, r.Cluster)
	assert.NotContains(t, cp.Status.Message, readyForStock)
	assert.True(t, admitting() && cp.Machine.Active("kube-apiserver"))
	assert.NotContains(t, r.Peers().AppBag(r.App), "service-account-key")
	assert.False(t, cp.Host.Exists(host.StockKubeconfig))
}
