package scenario_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// secretOf returns the secret that holds a worker's tokens, or nil.
func (r rig) secretOf(w *charms.Worker) *juju.Secret {
	for _, secret := range r.Secrets() {
		if secret.Content["client-token"] == w.Client.Reveal() {
			return &secret
		}
	}
	return nil
}

func TestDeliveryFollowsTheOptionAndWhatEachUnitOffers(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 3)
	workers := r.vm.Workers()
	for i, offered := range []string{"", "[0]", "[0, 1]"} {
		workers[i].Ask(juju.Bag{"schema_vers": offered})
	}
	for _, c := range []struct {
		delivery string
		inSecret []bool
	}{{"auto", []bool{false, true, true}}, {"databag", []bool{false, false, false}}, {"secrets", []bool{false, true, true}}} {
		r.App.SetConfig(map[string]string{"token-delivery": c.delivery})
		r.Settle()
		r.requireServed(workers...)
		for i, w := range workers {
			secret := r.secretOf(w)
			require.Equal(t, c.inSecret[i], secret != nil, "%s, %s", c.delivery, w.Name)
			assert.Equal(t, c.inSecret[i], w.Control.Creds[w.User()].Kubelet == "")
			if secret != nil {
				assert.Equal(t, []string{w.Name}, secret.Grantees)
			}
		}
	}
}

func TestASecretKeepsItsIDAndGoesWithItsUnit(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 0)
	w := r.AddRequirer("csi", charms.NewClient(), 1).Worker(0) // It ignores secret-changed.
	r.Settle()
	first, old := r.secretOf(w), w.Client

	r.CP(1).Elect()
	r.act("rotate-tokens", juju.Params{"application": "csi"})
	require.NotEqual(t, old, w.Client)
	r.act("revoke-tokens", juju.Params{"application": "csi"})
	r.requireServed(w)
	assert.Equal(t, first.URI, r.secretOf(w).URI)
	assert.Equal(t, []int{3}, r.secretOf(w).Revisions)

	w.Remove()
	r.Settle()
	assert.Len(t, r.Secrets(), 1, "only the ledger's key is left")
	assert.Zero(t, w.SecretErrors)
}

func TestUnitsWithOneUserOnTwoRelationsGetTwoSecrets(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Config: map[string]string{"pools": `[{match: "*", client-role: cluster-admin}]`}}, 1)
	first, second := r.vm.Worker(0), r.AddPool("gpu", 1).Worker(0)
	second.Hostname = first.Hostname
	second.SetAddress(first.Address())
	far := r.AddRemotePool("far", 1).Worker(0)
	r.Settle()
	r.requireServed(first, second, far)
	assert.NotEqual(t, r.secretOf(first).URI, r.secretOf(second).URI)
	assert.Nil(t, r.secretOf(far))
}

// Goal-state shows that a unit of this model is leaving. Nothing shows that a relation is.
func TestAUnitThatLeavesBeforeItsSecretIsMadeHoldsUpNoHook(t *testing.T) {
	long(t)
	t.Parallel()
	for name, c := range map[string]struct {
		add         func(*cluster.Cluster, string, int) *cluster.Pool
		leave       func(*cluster.Pool)
		maxFailures int
	}{
		"unit":            {(*cluster.Cluster).AddPool, func(p *cluster.Pool) { p.Worker(0).Remove() }, 0},
		"relation":        {(*cluster.Cluster).AddPool, func(p *cluster.Pool) { p.Relation.Remove() }, 1},
		"remote unit":     {(*cluster.Cluster).AddRemotePool, func(p *cluster.Pool) { p.Worker(0).Remove() }, 0},
		"remote relation": {(*cluster.Cluster).AddRemotePool, func(p *cluster.Pool) { p.Relation.Remove() }, 0},
	} {
		for steps := range 25 {
			r := newRig(t, cluster.Options{Unwatched: true, Config: map[string]string{"token-delivery": "secrets"}}, 0)
			pool := c.add(r.Cluster, "metal", 1)
			for range steps {
				r.Step()
			}
			c.leave(pool)
			failures := 0
			for record := r.Step(); record != nil; record = r.Step() {
				if record.Err != nil {
					failures++
				}
				require.LessOrEqual(t, failures, c.maxFailures, "the %s left after %d hooks: %v", name, steps, record.Err)
			}
			assert.Len(t, r.Secrets(), 1, "the %s left after %d hooks", name, steps)
		}
	}
}

// newClientRig settles one control-plane unit and csi/0, which reads its tokens from a secret.
func newClientRig(t *testing.T) (rig, *charms.Worker) {
	t.Helper()
	r := newRig(t, cluster.Options{}, 0)
	w := r.AddRequirer("csi", charms.NewClient(), 1).Worker(0)
	r.Settle()
	return r, w
}

// Removing a revision makes Juju forget what the same hook has set in that secret.
func TestTokensThatArePublishedInASecretRemoveHookArrive(t *testing.T) {
	t.Parallel()
	r, w := newClientRig(t)
	w.Pause()
	r.act("revoke-tokens", juju.Params{"application": "csi"})
	r.MustRun("rotate-tokens", juju.Params{"application": "csi"})
	w.Resume()
	w.Settle()
	reissued := w.Client
	require.Equal(t, "secret-remove", r.Leader().Step().Hook)

	r.Settle()
	assert.False(t, w.Client == reissued, "the rotation never reached the unit")
	r.requireServed(w)
	assert.Len(t, r.secretOf(w).Revisions, 1)
}

func TestTokensArriveThoughASecretRemoveHookFindsARestoredSecret(t *testing.T) {
	t.Parallel()
	r, w := newClientRig(t)
	w.Pause()
	r.act("revoke-tokens", juju.Params{"application": "csi"})
	backup := r.Snapshot()
	r.App.SetConfig(map[string]string{"token-delivery": "databag"})
	r.Settle()
	r.act("revoke-tokens", juju.Params{"application": "csi"})

	r.Restore(backup)
	w.Resume()
	w.Settle()
	require.Equal(t, "secret-remove", r.Leader().Step().Hook)
	r.Settle()
	r.requireServed(w)
}

func TestASecretRemoveHookThatComesTwiceDoesNotFail(t *testing.T) {
	t.Parallel()
	r, w := newClientRig(t)
	r.act("rotate-tokens", juju.Params{"application": "csi"})
	i := slices.IndexFunc(r.History, func(hook *juju.Record) bool { return hook.Hook == "secret-remove" })
	require.GreaterOrEqual(t, i, 0)
	require.Equal(t, []int{2}, r.secretOf(w).Revisions)

	assert.NoError(t, r.Leader().Replay(r.History[i]).Err)
}

func TestRemovingAnOldRevisionSparesThoseThatStartWithItsNumber(t *testing.T) {
	t.Parallel()
	r, w := newClientRig(t)
	w.Pause() // It holds on to revision 1.
	for range 9 {
		r.act("revoke-tokens", juju.Params{"application": "csi"})
	}
	w.Resume()
	r.Settle()

	r.requireServed(w)
	secret := r.secretOf(w)
	require.NotNil(t, secret, "the newest revision is gone")
	assert.Equal(t, []int{1, 10}, secret.Revisions)
}
