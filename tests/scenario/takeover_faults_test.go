package scenario_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/stock"
)

func TestOldStateThatCannotBeReadBlocksAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Name: "kubernetes-control-plane"}, Encrypted: true})
	cp, secrets := r.Leader(), r.site.SecretTokens()
	hide := func(path string) func() {
		require.NoError(t, cp.Host.Move(path, path+".away"))
		return func() { require.NoError(t, cp.Host.Move(path+".away", path)) }
	}
	track := func(channel string) {
		_, err := cp.Host.Run("snap", "refresh", "kube-apiserver", "--channel="+channel)
		require.NoError(t, err)
	}
	r.site.Refresh()
	for _, fault := range []struct {
		says  string
		cause func() (cure func())
	}{
		{"its API server must work first", func() func() {
			cp.APIDown = true
			return func() { cp.APIDown = false }
		}},
		{"Secrets are encrypted and " + host.EncryptionConfig + " is missing", func() func() { return hide(host.EncryptionConfig) }},
		{"cannot find a token in /root/.kube/config", func() func() {
			file, config := hide(host.TokenFile), hide(host.AdminKubeconfig)
			return func() { file(); config() }
		}},
		{"mend or move that file", func() func() {
			restore := hide(host.TokenFile)
			cp.WriteFile(host.TokenFile, []byte("PK\x03\x04\x00\x00\x00"))
			return restore
		}},
		{"the service-account key", func() func() {
			restore := hide(host.ServiceAccountKey)
			r.Peers().SetAppBag(r.App, juju.Bag{"service-account-key": ""})
			return restore
		}},
		{"cannot take over Kubernetes 1.28", func() func() {
			track("1.28/stable")
			cp.Exec("config-changed") // It notes that the resource is empty.
			return func() { track("1.35/stable") }
		}},
		{"cannot take over Kubernetes 1.27", func() func() {
			track("1.27/stable")
			r.Attach("kubernetes", kubernetesTarball(t, "v1.34.3"))
			r.Settle()
			return func() {
				r.Attach("kubernetes", nil)
				r.Settle()
				track("1.35/stable")
			}
		}},
	} {
		cure := fault.cause()
		records := r.UpdateStatus()
		assertUnitSays(t, cp, hooktool.Blocked, fault.says)
		assert.Empty(t, cluster.Changes(slices.DeleteFunc(records, func(record *juju.Record) bool { return record.Unit != cp.Unit })...), fault.says)
		r.fails(cp, "rotate-tokens", juju.Params{"all": true}, fault.says)
		cure()
		r.requireOldTokens(fault.says, cp)
	}
	assert.Equal(t, secrets, r.site.SecretTokens())

	r.site.Follow(takeOverPage, "If a unit blocks")
	requireUnitsActive(t, r.Cluster)
	r.requireOldTokens("the cure", cp)
}

func TestAHeldResourceLeavesAnAPIServerThatIsTooOldAlone(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Name: "kubernetes-control-plane", Units: 2}})
	follower := r.CP(1)
	_, err := follower.Host.Run("snap", "refresh", "kube-apiserver", "--channel=1.28/stable")
	require.NoError(t, err)
	r.site.Refresh()
	r.Attach("kubernetes", kubernetesTarball(t, "v1.29.1"))
	for !follower.Host.Exists(host.StateDir + "/takeover") {
		require.NotNil(t, r.Step(), "the follower never passed the takeover's checks")
	}
	starts := follower.Machine.Starts(stock.APIServerUnit)

	r.Attach("kubernetes", kubernetesTarball(t, "v1.34.3"))
	r.Settle()
	assertUnitSays(t, follower, hooktool.Blocked, "skips a minor version from 1.28 to 1.34")
	assert.Equal(t, starts, follower.Machine.Starts(stock.APIServerUnit))
}

func TestAStockWebhookThatCannotStartAgainIsReplaced(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Unwatched: true}})
	cp := r.Leader()
	cp.APIDown = true
	r.site.Refresh()
	r.Settle()
	cp.Machine.Crash(stock.WebhookUnit)
	cp.APIDown = false
	r.requireDead("the webhook died", r.old)

	r.UpdateStatus()
	requireUnitsActive(t, r.Cluster)
	r.requireOldTokens("the takeover", cp)
}

func TestADeadStockWebhookIsReplacedOnAUnitThatStaysBlocked(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Unwatched: true}, Encrypted: true})
	cp := r.Leader()
	require.NoError(t, cp.Host.Move(host.EncryptionConfig, host.EncryptionConfig+".away"))
	r.site.Refresh()
	r.Settle()
	cp.Machine.Crash(stock.WebhookUnit)
	r.requireDead("the webhook died", r.old)

	r.UpdateStatus()
	assertUnitSays(t, cp, hooktool.Blocked, "Secrets are encrypted")
	r.requireOldTokens("the next hook", cp)

	require.NoError(t, cp.Host.Move(host.EncryptionConfig+".away", host.EncryptionConfig))
	r.UpdateStatus()
	requireUnitsActive(t, r.Cluster)
	r.requireOldTokens("the cure", cp)
}

func TestATakeoverThatIsKilledAtAnyPointResumes(t *testing.T) {
	t.Parallel()
	for name, arm := range map[string]func(*stockRig, *cluster.ControlPlane){
		"at each step of a write and each command": killAtEachNewEffect,
		"at every seventh tool call":               killAtToolCalls,
	} {
		t.Run(name, func(t *testing.T) {
			r := newStockRig(t, stock.Options{Options: cluster.Options{Units: 2, Unwatched: true}})
			key, name := string(r.Leader().ReadFile(host.ServiceAccountKey)), r.workers[0].Control.ClusterTag
			r.site.Refresh()
			for _, cp := range r.ControlPlanes() {
				arm(r, cp)
			}
			killed := 0
			r.AfterHook(func(record *juju.Record) {
				if record.Killed {
					killed++
					r.requireOldTokens(record, r.On(record.Unit))
				}
			})
			for r.Step() != nil {
				require.Less(t, len(r.History), 5000, "the takeover never ends")
			}
			t.Logf("%d hooks were killed.", killed)
			assert.Greater(t, killed, 100)
			// A killed hook holds up the grant of a Juju secret for two minutes.
			r.spared = true
			r.pass(3 * time.Minute)

			requireUnitsActive(t, r.Cluster)
			r.requireOldTokens("the takeover", r.ControlPlanes()...)
			r.requireWorkers("the takeover")
			r.requireSameFiles()
			assert.True(t, r.workers[1].Kubelet.IsMuster())
			assert.Equal(t, name, r.workers[0].Control.ClusterTag)
			for _, cp := range r.ControlPlanes() {
				assert.True(t, key == string(cp.ReadFile(host.ServiceAccountKey)), "%s has another key", cp)
				assert.False(t, cp.Machine.Active(stock.WebhookUnit))
			}
			assert.Len(t, r.site.SecretTokens(), len(r.old), "the row is deposited once")
		})
	}
}

// killAtEachNewEffect kills a hook wherever the unit has not been killed before.
func killAtEachNewEffect(r *stockRig, cp *cluster.ControlPlane) {
	tried, last := map[string]bool{}, ""
	reach := func(point string) {
		if r.site.Hook != nil && !r.spared && !tried[point] {
			tried[point] = true
			r.site.Hook.Kill()
		}
	}
	cp.Host.BeforeStep = func(step, path string) error {
		reach(step + path)
		return nil
	}
	run := cp.Host.Run
	cp.Host.Run = func(name string, args ...string) ([]byte, error) {
		// A command such as daemon-reload comes at several points.
		before := last
		last = fmt.Sprint(name, args)
		reach(before + last)
		return run(name, args...)
	}
}

// killAtToolCalls kills each try at a hook seven calls later than the last, and
// each hook from another start.
func killAtToolCalls(r *stockRig, cp *cluster.ControlPlane) {
	const stride = 7
	hooks, call := 0, 1
	cp.KillAtCall(call)
	r.AfterHook(func(record *juju.Record) {
		if record.Unit != cp.Unit || r.spared {
			return
		}
		if call += stride; !record.Killed {
			hooks++
			call = 1 + hooks%stride
		}
		cp.KillAtCall(call)
	})
}
