package scenario_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const ownLedger = host.StateDir + "/ledger.json"

// keyIDs returns the id of each key that a unit lists, by name. No rotation may be under way.
func keyIDs(t *testing.T, cp *cluster.ControlPlane) map[string]string {
	t.Helper()
	ids := map[string]string{}
	for _, key := range cp.Keys() {
		require.Empty(t, key.WaitingFor, "%s: %s", cp, key.Name)
		if key.State == "active" {
			ids[key.Name] = key.ID
		}
	}
	return ids
}

func keyStates(cp *cluster.ControlPlane, name string) (states []string, waitingFor string) {
	for _, key := range cp.Keys() {
		if key.Name == name {
			states, waitingFor = append(states, key.State), key.WaitingFor
		}
	}
	return states, waitingFor
}

func sealingKey(t *testing.T, cp *cluster.ControlPlane) []byte {
	t.Helper()
	var own struct{ Key []byte }
	require.NoError(t, json.Unmarshal(cp.ReadFile(ownLedger), &own))
	return own.Key
}

// neverUnder fails the test if a ledger that an old key opens ever holds a key that is not among the old.
func neverUnder(t *testing.T, c *cluster.Cluster, old []byte, ids map[string]string) {
	c.AfterHook(func(r *juju.Record) {
		l, err := identity.Open(c.Peers().AppBag(c.App)["muster-ledger"], old)
		if err != nil {
			return
		}
		for purpose, s := range l.Keys {
			for _, key := range s.Keys {
				assert.True(t, key.ID == ids[string(purpose)] || len(key.Secret) == 0, "%s gave away the new %s key", r, purpose)
			}
		}
		for _, cp := range c.ControlPlanes() {
			var report struct {
				Sealed []byte `json:"later-keys"`
			}
			_ = json.Unmarshal([]byte(c.Peers().UnitBag(cp.Unit)["muster-report"]), &report)
			assert.Nil(t, keyring.Open(report.Sealed, old), "%s gave away its keys", cp)
		}
	})
}

func (r rig) requireNewKeys(old map[string]string, names ...string) map[string]string {
	r.t.Helper()
	ids := keyIDs(r.t, r.Leader())
	for _, name := range names {
		require.NotEqual(r.t, old[name], ids[name], name)
	}
	for _, cp := range r.ControlPlanes() {
		require.Equal(r.t, ids, keyIDs(r.t, cp), cp.Name)
	}
	return ids
}

func TestTheLedgersOldKeyOpensNoNewKey(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 3}, 1)
	old, stolen, file := keyIDs(t, r.Leader()), sealingKey(t, r.CP(1)), r.tokenFile()
	neverUnder(t, r.Cluster, stolen, old)

	results := r.act("rotate-keys", juju.Params{"key": "all", "now": true, "reason": "theft"})
	assert.Contains(t, results["affected"], "Every service-account token stops working")
	assert.Contains(t, results["note"], "a new copy of "+ownLedger+" as soon as list-keys shows a new encryption key")
	r.requireNewKeys(old, "ledger", "service-account", "front-proxy", "webhook")
	_, err := identity.Open(r.Peers().AppBag(r.App)["muster-ledger"], stolen)
	assert.ErrorIs(t, err, identity.ErrUnreadable)
	assert.Equal(t, file, r.tokenFile())

	var events []string
	for _, line := range r.auditTrail(r.CP(2)) {
		if line.Holder == "ledger" && line.Reason == "theft" {
			events = append(events, fmt.Sprint(line.Event, " ", line.TokenID == old["ledger"]))
		}
	}
	assert.Equal(t, []string{"key-queued true", "key-staged false", "key-promoted false", "key-retired true"}, events)

	added := r.AddControlPlane()
	r.Settle()
	assert.Equal(t, keyIDs(t, r.Leader()), keyIDs(t, added))
	r.UpdateStatus()
	assert.Empty(t, cluster.Changes(r.UpdateStatus()...))
}

func TestARotationThatCannotBeginChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 0)
	leader, follower := r.Leader(), r.CP(1-r.Leader().Number)
	r.fails(leader, "rotate-keys", nil, "give key=<name>, one of ledger, service-account, front-proxy")
	r.fails(leader, "rotate-keys", juju.Params{"key": "etcd"}, "unknown key")
	r.fails(follower, "rotate-keys", juju.Params{"key": "ledger"}, "juju run cp/leader rotate-keys")
	r.fails(follower, "list-keys", juju.Params{"format": "xml"}, "choose table, json, yaml or csv")
	dry := leader.Run("rotate-keys", juju.Params{"key": "ledger", "dry-run": true})
	assert.Equal(t, "ledger", dry.Results["keys"])
	assert.Empty(t, cluster.Changes(dry))
	r.App.SetConfig(map[string]string{"api-extra-args": "service-account-key-file=/etc/own.pem"})
	r.Settle()
	assert.Contains(t, r.MustRun("rotate-keys", juju.Params{"key": "all", "dry-run": true})["affected"], "names in service-account-key-file is NOT replaced")

	follower.Pause()
	r.act("rotate-keys", juju.Params{"key": "ledger"})
	waits := "the rotation of the ledger key waits for " + follower.Name + " to trust the new key"
	assert.Contains(t, leader.Status.Message, waits)
	assert.Contains(t, r.MustRun("diagnose", nil)["report"], "FAILED  no key rotation held up: "+waits)
	r.fails(leader, "rotate-keys", juju.Params{"key": "front-proxy", "now": true}, "another rotation is under way: "+waits)
	r.fails(leader, "prepare-rollback", nil, "while the ledger key rotates")
	r.pass(identity.LagLimit)
	r.fails(leader, "rotate-keys", juju.Params{"key": "ledger"}, "waiting for "+follower.Name+", which lags")

	follower.ForceRemove()
	r.Settle()
	states, waitingFor := keyStates(leader, "ledger")
	assert.Equal(t, []string{"active"}, states)
	assert.Empty(t, waitingFor)
}

func TestOnlyAnEmergencyCutsShortThePodsDay(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 0)
	for _, end := range []func(){
		func() { r.pass(time.Hour) },
		func() { r.act("rotate-keys", juju.Params{"key": "service-account", "now": true}) },
	} {
		old := keyIDs(t, r.Leader())
		r.act("rotate-keys", juju.Params{"key": "service-account"})
		until := r.Now().Add(25 * time.Hour).Format(time.RFC3339)
		r.pass(day)
		states, waitingFor := keyStates(r.Leader(), "service-account")
		assert.Equal(t, []string{"active", "retiring"}, states)
		assert.Contains(t, waitingFor, until)
		assert.Contains(t, r.MustRun("diagnose", nil)["report"], "ok      no key rotation held up: the rotation of the service-account key")
		r.fails(r.Leader(), "rotate-keys", juju.Params{"key": "service-account"}, until)

		end()
		ids := r.requireNewKeys(old, "service-account")
		old["service-account"] = ids["service-account"]
		assert.Equal(t, old, ids, "no other key changes")
	}
}

func TestTheLedgersKeyRotatesWhereverAHookIsKilled(t *testing.T) {
	long(t)
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2, Unwatched: true}, 0)
	for _, upset := range []func(){
		func() { r.Leader().FailCommit() },
		func() { r.CP(1 - r.Leader().Number).Elect() },
	} {
		for hooks, more := 0, true; more; hooks++ {
			old := keyIDs(t, r.Leader())
			r.MustRun("rotate-keys", juju.Params{"key": "ledger"})
			for range hooks {
				more = r.Step() != nil
			}
			upset()
			r.UpdateStatus()
			r.requireNewKeys(old, "ledger")
		}
	}
}

func TestARestoreBringsNoRetiredKeyBack(t *testing.T) {
	t.Parallel()
	for name, leadersDiskToo := range map[string]bool{"Juju's data": false, "the leader's disk too": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, cluster.Options{Units: 2}, 1)
			old, stolen := keyIDs(t, r.Leader()), sealingKey(t, r.Leader())
			backup, disk := r.Snapshot(), r.Leader().ReadFile(ownLedger)
			neverUnder(t, r.Cluster, stolen, old)
			r.act("rotate-keys", juju.Params{"key": "all", "now": true})
			rotated := r.requireNewKeys(old, "ledger", "service-account")

			r.Restore(backup)
			if leadersDiskToo {
				r.Leader().WriteFile(ownLedger, disk)
			}
			r.Settle()
			r.UpdateStatus()
			ids := r.requireNewKeys(old, "ledger")
			rotated["ledger"] = ids["ledger"]
			assert.Equal(t, rotated, ids)
			_, err := identity.Open(r.Peers().AppBag(r.App)["muster-ledger"], stolen)
			assert.ErrorIs(t, err, identity.ErrUnreadable)
			r.requireServed(r.vm.Workers()...)
		})
	}
}

func TestAStagedKeyThatIsLostIsDrawnAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 0)
	old, follower := keyIDs(t, r.Leader()), r.CP(1-r.Leader().Number)
	follower.Pause()
	r.act("rotate-keys", juju.Params{"key": "ledger"})
	require.NoError(t, os.Remove(r.Leader().Host.Path(host.StateDir+"/staged-ledger-key.json")))
	r.RemoveSecret(r.Secrets()[0].URI)
	follower.Resume()
	r.UpdateStatus()
	r.requireNewKeys(old, "ledger")
}

func TestEachKeyRestartsOnlyWhatUsesItAndInTurn(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Units: 2})
	insistOnTurns(t, c)
	for _, test := range []struct {
		key  string
		want map[string]int
	}{
		{"ledger", map[string]int{}},
		{"service-account", map[string]int{"kube-apiserver": 3, "kube-controller-manager": 1}},
		{"front-proxy", map[string]int{"kube-apiserver": 3}},
		{"webhook", map[string]int{"kube-apiserver": 2, "muster-webhook": 1}},
	} {
		old := keyIDs(t, c.Leader())
		assert.Equal(t, test.want, restartedBy(c, c.CP(1), func() { c.MustRun("rotate-keys", juju.Params{"key": test.key, "now": true}) }), test.key)
		assert.NotEqual(t, old[test.key], keyIDs(t, c.CP(1))[test.key])
	}
	for _, cp := range c.ControlPlanes() {
		assert.Equal(t, hooktool.Active, cp.Status.State, cp.Status.Message)
	}
	assert.Empty(t, cluster.Changes(c.UpdateStatus()...))

	// No unit signs with a key that another cannot verify.
	signing := c.CP(0).ReadFile(host.ServiceAccountKey)
	c.CP(1).APIDown = true
	c.MustRun("rotate-keys", juju.Params{"key": "service-account", "now": true})
	c.Settle()
	_, waitingFor := keyStates(c.CP(0), "service-account")
	assert.Contains(t, waitingFor, "cp/1 to trust the new key")
	assert.Equal(t, signing, c.CP(0).ReadFile(host.ServiceAccountKey))
}
