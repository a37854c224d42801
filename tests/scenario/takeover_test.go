package scenario_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/stock"
)

func TestATakeoverKeepsEveryTokenAndThenRetiresTheSharedOnes(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Name: "kubernetes-control-plane", Units: 2}, Encrypted: true})
	r.site.Follow(takeOverPage, "Prepare")
	leader, name, held := r.Leader(), r.workers[0].Control.ClusterTag, r.workers[0].Tokens
	kept := map[string]string{}
	for _, path := range []string{host.ServiceAccountKey, host.CACert, host.ServerCert, host.ServerKey, host.ClientCert, host.EncryptionConfig} {
		kept[path] = string(leader.ReadFile(path))
	}
	starts := []int{r.CP(0).Machine.Starts(stock.APIServerUnit), r.CP(1).Machine.Starts(stock.APIServerUnit)}
	underway := true
	r.AfterHook(func(record *juju.Record) {
		if underway {
			r.requireOldTokens(record, r.ControlPlanes()...)
			for _, w := range r.workers {
				require.True(t, slices.Contains(slices.Collect(maps.Values(r.old)), w.Kubelet) || r.Accepts(w.Kubelet), "%s after %s", w, record)
			}
		}
	})
	r.site.Follow(takeOverPage, "Refresh")
	underway = false

	requireUnitsActive(t, r.Cluster)
	for i, cp := range r.ControlPlanes() {
		assert.Equal(t, starts[i]+1, cp.Machine.Starts(stock.APIServerUnit), "restarts of %s", cp)
		assert.Contains(t, flagsOf(cp, stock.APIServerUnit), "--encryption-provider-config="+cp.Host.Path(host.EncryptionConfig))
		assert.False(t, cp.Machine.Active(stock.WebhookUnit) || cp.Host.Exists(host.StockWebhookDir) || cp.Host.Exists(host.StockKubeconfig))
	}
	for path, content := range kept {
		assert.True(t, content == string(leader.ReadFile(path)), "%s has changed", path)
	}
	assert.Equal(t, name, r.workers[0].Control.ClusterTag)
	assert.NotContains(t, r.Peers().AppBag(r.App), "service-account-key")
	assert.Equal(t, []string{"system:node:gone-in-1-19", "system:node:gone-in-1-30"}, usersOf(r.people("orphaned")))
	assert.Equal(t, []string{"ann", "ann", "bob", "carol", "system:monitoring"}, usersOf(r.people("adopted")))
	assert.Contains(t, leader.Status.Message, "2 orphaned tokens")
	assert.Contains(t, leader.Status.Message, "once 4 more units have been rotated")
	for _, w := range r.workers {
		assert.True(t, w.Kubelet.IsMuster() && w.Proxy.IsMuster() && w.Client.IsMuster(), "%s has no tokens of its own", w)
		assert.Zero(t, w.SecretErrors)
	}
	late := r.site.AddSecret("too-late", "Opaque", "Gg77", "dave", "")
	r.Advance(overlap)
	r.requireDead("the takeover", map[string]token.Value{"late": late})

	// vm/0 has yet to use its new tokens, so it may still need the shared one.
	both := r.workers
	r.workers = both[:1]
	r.rotateAway()
	r.requireRefused(held.Kubelet)
	r.requireAccepted(held.Proxy)
	r.workers = both
	r.rotateAway()
	r.requireRefused(held.Proxy)
	assert.False(t, r.hasSecretWith(held.Proxy) || r.hasSecretWith(held.Kubelet))

	shared := r.people("shared")
	require.Equal(t, []string{"admin"}, usersOf(shared))
	assert.NotEmpty(t, shared[0].LastUsed)
	nag := "1 shared admin token still works: juju run kubernetes-control-plane/leader revoke-tokens token-id=" + shared[0].TokenID
	assertUnitSays(t, r.CP(1), hooktool.Active, nag)
	r.site.Follow(takeOverPage, "Retire the old tokens", "<id>", shared[0].TokenID)
	r.requireDead("its revocation", map[string]token.Value{"admin": held.Client})
	assert.False(t, r.hasSecretWith(held.Client))
	assert.NotContains(t, r.CP(1).Status.Message, "shared admin")
	r.requireWorkers("the revocation")

	r.act("rotate-tokens", juju.Params{"all": true})
	r.rotateAway()
	r.requireAccepted(r.old["row"], r.old["auth-ann-1111111111"], r.old["made-by-hand"])
	r.requireSameFiles()
	r.UpdateStatus()
	assert.Empty(t, cluster.Changes(r.UpdateStatus()...))
}

func TestUnitsChangeOverOneByOneInAnyOrder(t *testing.T) {
	t.Parallel()
	for seed, order := range [][]int{{1, 2, 0}, {0, 2, 1}, {2, 0, 1}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			r := newStockRig(t, stock.Options{Options: cluster.Options{Units: 3, Seed: uint64(seed), Juju4: seed == 2, Unwatched: true}})
			restarts := map[string]int{}
			for _, cp := range r.ControlPlanes() {
				cp.HoldCharm()
				restarts[cp.Name] = cp.Machine.Starts(stock.APIServerUnit) + 2 // The second begins to encrypt.
			}
			r.site.Refresh()
			r.AfterHook(func(record *juju.Record) {
				if record.Unit.Application == r.App {
					r.requireWorkers(record)
				}
			})
			for i, number := range order {
				r.CP(number).ReleaseCharm()
				r.Settle()
				if i < len(order)-1 {
					r.pass(overlap) // Nothing may retire while a stock unit is left.
				}
				r.requireOldTokens(r.CP(number), r.ControlPlanes()...)
				if last := r.CP(order[2]); i == 1 && !last.IsLeader() {
					assert.Contains(t, r.Leader().Status.Message, "still on the stock charm: "+last.Name)
				}
			}
			requireUnitsActive(t, r.Cluster)
			r.requireSameFiles()
			for _, cp := range r.ControlPlanes() {
				assert.Equal(t, restarts[cp.Name], cp.Machine.Starts(stock.APIServerUnit), cp.Name)
			}
			assert.True(t, r.workers[0].Kubelet.IsMuster())
		})
	}
}

func TestAStockUnitCanLeadInTheMiddleOfATakeover(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Units: 2, Unwatched: true}})
	r.CP(1).HoldCharm()
	r.site.Refresh()
	r.Settle()
	r.act("revoke-tokens", juju.Params{"token-id": r.people("orphaned")[0].TokenID})

	r.CP(1).Elect()
	newcomer := r.vm.Add()
	r.workers = append(r.workers, newcomer)
	r.Settle()
	minted := newcomer.Kubelet
	require.False(t, minted.IsMuster())
	r.requireWorkers("a stock leader served a new worker")

	r.CP(1).ReleaseCharm()
	r.Settle()
	requireUnitsActive(t, r.Cluster)
	r.requireAccepted(minted)
	assert.Equal(t, map[string]int{"active": 3, "retiring": 1}, r.statesOf(newcomer.Name))
	r.requireWorkers("the takeover")
	r.requireDead("the takeover", map[string]token.Value{"revoked": r.old["kubelet-0-token-auth"]})
}

func TestANewUnitDoesNotTakeOverForThoseThatHaveTheTokens(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Unwatched: true}})
	r.site.Refresh()
	newcomer := r.AddControlPlane()
	newcomer.Elect()
	r.Settle()
	assertUnitSays(t, newcomer, hooktool.Blocked, "let cp/0 lead")
	r.requireOldTokens("the refresh", r.CP(0))

	r.CP(0).Elect()
	r.Settle()
	requireUnitsActive(t, r.Cluster)
	r.requireOldTokens("the election", r.ControlPlanes()...)
	r.requireWorkers("the election")
}

func TestANewCertificateCostsATakeoverNoSecondRestart(t *testing.T) {
	t.Parallel()
	// The stand-in for the stock charm does not ask for this name.
	r := newStockRig(t, stock.Options{Options: cluster.Options{Config: map[string]string{"extra_sans": "api.example.test"}, Unwatched: true}})
	cp, ca := r.Leader(), r.Unit("easyrsa/0")
	starts := cp.Machine.Starts(stock.APIServerUnit)
	ca.Pause()
	r.site.Refresh()
	r.Settle()
	assertUnitSays(t, cp, hooktool.Waiting, "a server certificate that covers api.example.test")
	r.requireOldTokens("the refresh", cp)

	ca.Resume()
	r.Settle()
	requireUnitsActive(t, r.Cluster)
	assert.Equal(t, starts+1, cp.Machine.Starts(stock.APIServerUnit))
}

func TestTokensThatOnlyAFollowerHadReachEveryUnit(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Units: 2, Unwatched: true}})
	follower := r.CP(1)
	follower.HoldCharm()
	r.site.Refresh()
	r.Settle()
	appendRows(follower, "Hh88,dave,dave-uid,ops\nbroken\n")
	config := strings.ReplaceAll(string(follower.ReadFile(host.AdminKubeconfig)), follower.AdminToken().Reveal(), "Ii99")
	follower.WriteFile(host.AdminKubeconfig, []byte(config))
	local := map[string]token.Value{"row": "Hh88", "admin": "Ii99"}
	were := stock.Who(follower, local)
	require.Len(t, were, 2)

	r.AfterHook(func(record *juju.Record) { require.Equal(t, were, stock.Who(follower, local), record.String()) })
	follower.ReleaseCharm()
	r.Settle()
	assert.Equal(t, were, stock.Who(r.CP(0), local))
	assertUnitSays(t, follower, hooktool.Active, "not taken over: /root/cdk/known_tokens.csv line 4")
	assert.NotContains(t, follower.Status.Message, "import-tokens")
	r.requireSameFiles()
}

func TestRevokingTheOldAdminTokenAtOnceRewritesItsKubeconfigs(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Units: 2, Config: map[string]string{"token-ttl": "0"}, Unwatched: true}})
	admin := r.Leader().AdminToken()
	r.takeOver()
	require.Equal(t, []token.Value{admin, admin}, []token.Value{r.CP(1).AdminToken(), r.workers[0].Client}, "nothing rotates by itself")

	r.act("revoke-tokens", juju.Params{"token-id": r.people("shared")[0].TokenID})
	r.requireDead("its revocation", map[string]token.Value{"admin": admin})
	assert.False(t, r.hasSecretWith(admin))
	for _, cp := range r.ControlPlanes() {
		for _, path := range stock.AdminKubeconfigs {
			status, _ := cp.Do(tokenIn(t, cp.ReadFile(path)), http.MethodGet, "/api/v1/nodes", "")
			assert.Equal(t, http.StatusOK, status, "%s on %s", path, cp)
		}
	}
	r.requireWorkers("the revocation")
	requireUnitsActive(t, r.Cluster)
}

func TestBothWorkersOfAnOverwrittenRowEndUpAuthenticated(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Units: 2, Unwatched: true}, TokenFile: true})
	lost, survivor := r.workers[0].Kubelet, r.workers[1].Kubelet
	key, name := string(r.Leader().ReadFile(host.ServiceAccountKey)), r.workers[0].Control.ClusterTag
	r.requireDead("its row was overwritten", map[string]token.Value{"lost": lost})
	for _, row := range r.Leader().Rows() {
		r.old[row.User] = row.Token
	}
	r.were = stock.Who(r.Leader(), r.old)
	require.Equal(t, "kubelet-0", r.were[r.workers[1].User()].UID)

	r.AfterHook(func(record *juju.Record) {
		for _, cp := range r.ControlPlanes() {
			_, ok := cp.Review(r.workers[1].Kubelet)
			require.True(t, ok, "%s locks out the worker that had a row, after %s", cp, record)
		}
	})
	r.takeOver()
	r.requireWorkers("the takeover")
	r.requireOldTokens("the takeover", r.ControlPlanes()...)
	r.requireAccepted(survivor)
	r.requireRefused(lost)
	assert.True(t, key == string(r.CP(1).ReadFile(host.ServiceAccountKey)), "the key has changed")
	assert.Equal(t, name, r.workers[0].Control.ClusterTag)
}

func TestATakeoverReadsWhatReleases119To128Leave(t *testing.T) {
	t.Parallel()
	for _, first := range []int{0, 1} {
		t.Run(fmt.Sprintf("unit %d first", first), func(t *testing.T) {
			r := newStockRig(t, stock.Options{Options: cluster.Options{Units: 2, Unwatched: true}, Reactive: true})
			lost, survivor := r.workers[0].Kubelet, r.workers[1].Kubelet
			key, name := string(r.Leader().ReadFile(host.ServiceAccountKey)), r.workers[0].Control.ClusterTag
			r.site.AddSecret("auth-metal-9-x7k2m9q4ab", "juju.is/token-auth", "metal/9::Bb22", "system:node:gone-in-1-28", "system:nodes")
			r.site.AddSecret("made-by-hand", "Opaque", "Cc33", "bob", "qa")
			r.old = r.site.SecretTokens()
			r.were = stock.Who(r.Leader(), r.old)
			require.Len(t, r.were, len(r.old))
			require.Equal(t, stock.Subject{User: r.workers[1].User(), UID: "kubelet-0", Groups: []string{"system:nodes"}}, r.were["kubelet-0-token-auth"])
			dead := map[string]token.Value{
				"overwritten": lost,
				"backup":      token.Value(strings.TrimPrefix(r.Leader().AdminToken().Reveal(), "admin::")),
				"comment":     token.Value(strings.TrimSpace(string(r.Leader().ReadFile(host.TokenFile)))),
			}
			starts := []int{r.CP(0).Machine.Starts(stock.APIServerUnit), r.CP(1).Machine.Starts(stock.APIServerUnit)}

			underway := true
			r.AfterHook(func(record *juju.Record) {
				if underway && record.Unit.Application == r.App {
					r.requireOldTokens(record, r.On(record.Unit))
				}
			})
			r.CP(1 - first).HoldCharm()
			r.site.Refresh()
			r.Settle()
			if first == 1 {
				assert.Contains(t, r.CP(1).Machine.Command(stock.WebhookUnit), "--listen="+r.CP(1).Address()+":5000")
			}
			r.CP(1 - first).ReleaseCharm()
			r.Settle()
			underway = false

			requireUnitsActive(t, r.Cluster)
			r.requireOldTokens("the takeover", r.ControlPlanes()...)
			r.requireWorkers("the takeover")
			r.requireDead("the takeover", dead)
			assert.Equal(t, []string{"system:node:gone-in-1-28"}, usersOf(r.people("orphaned")))
			assert.Equal(t, name, r.workers[0].Control.ClusterTag)
			for i, cp := range r.ControlPlanes() {
				assert.True(t, key == string(cp.ReadFile(host.ServiceAccountKey)), "%s has another key", cp)
				assert.Equal(t, starts[i]+2, cp.Machine.Starts(stock.APIServerUnit), "restarts of %s, of which the second begins to encrypt", cp)
			}

			r.rotateAway()
			r.requireRefused(survivor)
			assert.False(t, r.hasSecretWith(survivor))
			r.requireWorkers("the rotation")
		})
	}
}

func TestAServiceThatMusterCannotConfigureKeepsItsOldToken(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Unwatched: true}})
	scheduler := tokenIn(t, r.Leader().ReadFile("/root/cdk/kubeschedulerconfig"))
	r.site.Refresh()
	r.Leader().Host.BeforeStep = func(_, path string) error {
		if strings.HasSuffix(path, "/kubeschedulerconfig") {
			return fmt.Errorf("cannot write %s", path)
		}
		return nil
	}
	r.Settle()
	r.rotateAway()
	require.Equal(t, hooktool.Blocked, r.Leader().Status.State)
	r.requireAccepted(scheduler)

	r.Leader().Host.BeforeStep = nil
	r.UpdateStatus()
	r.rotateAway()
	r.requireRefused(scheduler)
}

func TestAUnitOfMustersThatLostItsStateIsNotTakenOver(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	_, err := c.Leader().Host.Remove(host.StateDir)
	require.NoError(t, err)
	c.UpdateStatus()
	requireUnitsActive(t, c)
	assert.False(t, slices.Equal(c.CA.Cert, c.Leader().ReadFile(host.StateDir+"/client-ca.crt")), "the shared CA has become trusted")
}
