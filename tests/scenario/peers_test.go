package scenario_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func TestATokenIsAcceptedEverywhereWhenItIsPublished(t *testing.T) {
	long(t)
	t.Parallel()
	for seed := range uint64(5) {
		r := newRig(t, cluster.Options{Units: 3, Seed: seed}, 1)
		r.AfterHook(func(*juju.Record) {
			for _, entry := range r.published(r.Leader(), r.vm) {
				r.requireAccepted(entry.Kubelet, entry.Proxy, entry.Client)
			}
		})
		joining := r.vm.Add()
		r.Settle()
		r.act("rotate-tokens", juju.Params{"all": true})
		r.requireServed(joining)
		r.requireSameFiles()
	}
}

func TestAnElectionChangesNoToken(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 3}, 2)
	file, creds := r.tokenFile(), r.published(r.CP(0), r.vm)
	for _, n := range []int{1, 2, 0, 2} {
		r.CP(n).Elect()
		r.Settle()
		assert.True(t, file == r.tokenFile())
		for _, cp := range r.ControlPlanes() {
			if cp.IsLeader() {
				assert.Equal(t, creds, r.published(cp, r.vm))
			} else {
				assert.Nil(t, r.published(cp, r.vm), "%s", cp)
			}
		}
	}
}

func TestAFormerLeaderThatWasDownWithdrawsItsCreds(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	w := r.vm.Worker(0)
	old := w.Tokens
	r.CP(0).Pause()
	r.CP(1).Elect()
	r.act("rotate-tokens", juju.Params{"application": "vm"})
	r.pass(time.Hour)
	require.Equal(t, old, w.Tokens, "rotation waits for the unit that is down")

	w.Pause()
	r.CP(0).Resume()
	r.Settle()
	assert.Nil(t, r.published(r.CP(0), r.vm))
	for range 3 {
		r.Use(old.All()...)
		r.pass(time.Hour)
	}

	w.Resume()
	r.Settle()
	r.finishRotation(w)
	r.requireServed(w)
	r.requireRefused(old.All()...)
}

func TestADyingLeaderRevokesNothing(t *testing.T) {
	long(t)
	t.Parallel()
	for seed := range uint64(6) {
		r := newRig(t, cluster.Options{Units: 3, Seed: seed}, 2)
		remote := r.AddRemotePool("far", 1)
		r.Settle()
		dying, creds := r.CP(0), r.published(r.CP(0), r.vm)
		if seed%2 == 1 {
			dying.BreakTool("goal-state", "cannot get goal state")
		}
		r.vm.Worker(0).Pause()
		r.vm.Worker(1).Pause()
		dying.Remove()
		r.Settle()

		require.True(t, dying.Gone())
		assert.Equal(t, creds, r.published(r.Leader(), r.vm), "published with no word from a worker")
		r.requireServed(r.vm.Worker(0), r.vm.Worker(1), remote.Worker(0))
		r.requireSameFiles()
		assert.NotContains(t, r.tokenFile(), ",cp/0,", "its own tokens go with it")
	}
}

func TestALaggingUnitIsReportedAndHoldsUpOnlyRotation(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 3}, 2)
	rotating, revoked := r.vm.Worker(0), r.vm.Worker(1)
	old, dead := rotating.Tokens, revoked.Tokens
	r.CP(2).Pause()
	r.act("rotate-tokens", juju.Params{"unit": "vm/0"})
	assert.Equal(t, "cp/1, cp/2", r.act("revoke-tokens", juju.Params{"unit": "vm/1"})["pending"])
	assert.False(t, r.CP(0).Accepts(dead.Kubelet) || r.CP(1).Accepts(dead.Kubelet))
	joining := r.vm.Add()
	r.Settle()
	require.Empty(t, joining.All())

	r.pass(identity.LagLimit)
	assert.Contains(t, r.CP(1).Status.Message, "lagging, which holds up rotation: cp/2")
	assert.Regexp(t, `cp/2 .* lagging`, r.CP(1).MustRun("list-identities", nil)["control-plane"])
	assert.True(t, r.CP(1).Accepts(joining.Kubelet))
	assert.True(t, r.CP(1).Accepts(revoked.Kubelet))
	assert.Equal(t, old, rotating.Tokens)

	r.CP(2).Resume()
	r.Settle()
	r.requireSameFiles()
	r.requireServed(r.vm.Workers()...)
	r.requireRefused(dead.All()...)
	assert.NotEqual(t, old, rotating.Tokens)
	assert.NotContains(t, r.Leader().Status.Message, "lagging")
}

func TestADepartureMissedInAnElectionIsSweptUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 2)
	far, gone := r.AddRemotePool("far", 2), r.AddPool("gone", 1)
	r.Settle()
	local, remote, unrelated := r.vm.Worker(0), far.Worker(0), gone.Worker(0)
	leader, next := r.CP(0), r.CP(1)
	leader.Pause()
	local.Remove()
	remote.Remove()
	gone.Relation.Remove()
	r.Settle() // The follower handles every departed and broken hook.
	next.Elect()
	r.Settle()
	assert.False(t, next.Accepts(local.Kubelet))
	assert.False(t, next.Accepts(unrelated.Kubelet))

	next.Exec("update-status")
	require.True(t, next.Accepts(remote.Kubelet), "juju exec jumps the queue, so its relation-list proves nothing")
	r.UpdateStatus()
	assert.False(t, next.Accepts(remote.Kubelet))

	leader.Resume()
	r.Settle()
	r.requireServed(r.vm.Worker(1), far.Worker(1))
}

func TestANewUnitThatLeadsAtOnceKeepsEveryToken(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 2)
	far := r.AddRemotePool("far", 1)
	r.Settle()
	before, farBefore := r.vm.Worker(0).Tokens, far.Worker(0).Tokens
	r.AddControlPlane().Elect()
	r.Settle()
	r.UpdateStatus()
	assert.Equal(t, before, r.vm.Worker(0).Tokens)
	assert.Equal(t, farBefore, far.Worker(0).Tokens)
	r.requireServed(r.vm.Worker(0), far.Worker(0))
	r.requireSameFiles()
}

func TestASuspendedRelationResumesWithNewTokens(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	far := r.AddRemotePool("far", 1)
	r.Settle()
	w := far.Worker(0)
	who, _ := r.Leader().Review(w.Kubelet)
	assert.Regexp(t, `^remote-[0-9a-f]{32}/0$`, who.UID)
	old := w.Tokens

	far.Relation.Suspend()
	r.Settle()
	r.requireRefused(old.All()...)
	far.Relation.Resume()
	r.Settle()
	r.requireServed(w, r.vm.Worker(0))
	r.requireRefused(old.All()...)
}

func TestARedeployedApplicationInheritsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	first := r.vm.Worker(0)
	r.vm.Remove()
	r.Settle()
	second := r.AddPool("vm", 1).Worker(0)
	second.Hostname = first.Hostname
	r.Settle()
	require.Equal(t, first.Name, second.Name)
	r.requireServed(second)
	r.requireRefused(first.All()...)
}

func TestAnActionThatChangesTokensPointsToTheLeader(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	for action, params := range map[string]juju.Params{
		"rotate-tokens": {"all": true}, "revoke-tokens": {"all": true}, "import-tokens": {"path": "/tmp/tokens.csv"},
		"get-kubeconfig": nil, "user-create": {"name": "ann"}, "user-delete": {"name": "ann"},
	} {
		r.fails(r.CP(1), action, params, "juju run cp/leader "+action)
	}
}

func TestANewLeaderDoesNotUndoARenameFromItsCache(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	w := r.vm.Worker(0)
	r.CP(1).Elect()
	r.Settle()
	r.CP(0).Pause()
	r.Advance(3 * time.Minute)
	w.AskForNode("renamed")
	r.Settle()
	r.pass(3 * time.Minute)
	renamed := w.Tokens
	require.True(t, r.CP(1).Accepts(renamed.Kubelet))

	r.CP(0).Resume()
	r.CP(0).Elect()
	r.UpdateStatus()
	r.requireAccepted(renamed.All()...)
}

func TestARenameMissedInAnElectionIsTakenUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	w := r.vm.Worker(0)
	old := w.Kubelet
	r.CP(0).Pause()
	w.AskForNode("renamed")
	r.Settle()
	r.CP(1).Elect()
	r.CP(0).Resume()
	r.UpdateStatus()
	r.requireServed(w)
	r.requireRefused(old)
}
