package scenario_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

var inDatabag = map[string]string{"token-delivery": "databag"}

func TestAKubeletThatHasNotRestartedKeepsItsToken(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	w := r.vm.Worker(0)
	old := w.Tokens
	w.Stalled = true
	r.Use(old.Client)
	r.CP(1).Review(old.Kubelet) // Only a follower knows of this use.
	r.act("rotate-tokens", juju.Params{"unit": "vm/0"})
	require.NotEqual(t, w.Tokens, w.Running)

	r.Use(w.Client)
	for range 6 {
		r.CP(1).Review(w.Running.Kubelet)
		r.pass(day / 2)
	}
	r.requireAccepted(old.Kubelet)
	r.requireRefused(old.Client, old.Proxy)

	w.Stalled = false
	r.UpdateStatus()
	r.finishRotation(w)
	r.requireRefused(old.Kubelet)
	assert.Equal(t, map[string]int{"active": 3}, r.statesOf("vm/0"))
}

func TestATokenThatWasNeverUsedRetiresAfterTheOverlap(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	old := r.vm.Worker(0).Tokens
	r.act("rotate-tokens", juju.Params{"unit": "vm/0"})
	r.pass(overlap / 2)
	r.CP(1).Review(old.Proxy)
	r.pass(overlap/2 - time.Second)
	r.requireAccepted(old.All()...)
	r.pass(time.Second)
	r.requireRefused(old.Kubelet, old.Client)
	r.requireAccepted(old.Proxy)
}

func TestADamagedRecordOfUseRetiresNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	old := r.vm.Worker(0).Tokens
	for _, tok := range old.All() {
		r.CP(1).Review(tok)
	}
	r.act("rotate-tokens", juju.Params{"unit": "vm/0"})
	r.Advance(overlap)
	r.CP(1).WriteFile(host.UsageFile, []byte("{"))
	r.CP(1).UpdateStatus()
	r.Leader().Settle()
	r.requireAccepted(old.All()...)
}

func TestATokenWhoseServiceHasGoneHoldsUpNoRotation(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 2)
	running, off := r.vm.Worker(0), r.vm.Worker(1)
	old := running.Tokens
	r.Use(append(old.All(), off.All()...)...)
	off.Pause()
	r.act("rotate-tokens", juju.Params{"application": "vm"})
	r.Use(running.Kubelet, running.Client) // kube-proxy has been switched off.
	r.pass(day - time.Second)
	r.requireAccepted(old.Proxy)
	r.pass(day)
	r.requireRefused(old.All()...)
	r.requireAccepted(off.All()...)
}

func TestRotatingAUnitRestartsItsSiblingsAtMostOnce(t *testing.T) {
	t.Parallel()
	for _, metrics := range []bool{false, true} {
		r := newRig(t, cluster.Options{Units: 2}, 2)
		want := 0
		if metrics {
			r.vm.RelateTokens()
			r.Settle()
			want = 1
		}
		w, sibling := r.vm.Worker(0), r.vm.Worker(1)
		old, before := w.Tokens, sibling.Restarts
		r.act("rotate-tokens", juju.Params{"unit": "vm/0"})
		require.NotEqual(t, old, w.Tokens)
		r.finishRotation(w)
		assert.Equal(t, want, sibling.Restarts-before, "with tokens related: %v", metrics)
	}
}

func TestAUnitsTokensOnBothEndpointsChangeInOneHook(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Config: inDatabag}, 1)
	r.vm.RelateTokens()
	r.Settle()
	w := r.vm.Worker(0)
	r.Use(w.Metrics)
	r.act("rotate-tokens", juju.Params{"unit": "vm/0"})
	r.finishRotation(w)
	require.Equal(t, map[string]int{"active": 4, "retiring": 1}, r.statesOf("vm/0"))

	tokens, metrics := w.Tokens, w.Metrics
	assert.Equal(t, "vm/0", r.act("rotate-tokens", juju.Params{"unit": "vm/0"})["queued"])
	assert.Equal(t, tokens, w.Tokens)
	r.Use(metrics)
	r.pass(overlap)
	assert.NotEqual(t, tokens, w.Tokens)
	assert.NotEqual(t, metrics, w.Metrics)
}

func TestRevokingARefusedClaimantSaysWhoseTokensItHas(t *testing.T) {
	t.Parallel()
	for delivery, runsOnThem := range map[string]bool{"databag": true, "auto": false} {
		r := newRig(t, cluster.Options{Config: map[string]string{"token-delivery": delivery}}, 1)
		holder, claimant := r.vm.Worker(0), r.vm.Add()
		claimant.Hostname = holder.Hostname
		r.Settle()
		require.Equal(t, runsOnThem, claimant.Tokens == holder.Tokens)

		results := r.act("revoke-tokens", juju.Params{"unit": "vm/1"})
		assert.Equal(t, "0", results["count"])
		if runsOnThem {
			assert.Contains(t, r.Leader().Status.Message, "held by vm/0, whose tokens it runs on")
			assert.Regexp(t, "runs on the tokens of vm/0.*juju run cp/leader revoke-tokens unit=vm/0", results["warning"])
		} else {
			assert.Regexp(t, "that vm/0 holds, and cannot read", results["warning"])
		}
	}
}

func TestRevokingABlockedWorkerSaysWhatEndsItsWait(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 2)
	w := r.vm.Worker(1)
	w.Blocked = true
	r.UpdateStatus()
	results := r.act("revoke-tokens", juju.Params{"application": "vm"})
	assert.Contains(t, results["note"], "no new tokens while its charm is blocked")
	assert.Regexp(t, "^blocked .*: vm/1. Clear the cause", results["warning"])
	r.requireRefused(w.All()...)

	w.Blocked = false
	r.UpdateStatus()
	r.requireServed(r.vm.Workers()...)
}

func TestADeadFormerLeaderHidesNoReissueUnannounced(t *testing.T) {
	t.Parallel()
	const warning = "former leader cp/1 .* juju remove-unit cp/1 --force"
	for _, delivery := range []string{"auto", "databag"} {
		r := newRig(t, cluster.Options{Units: 2, Config: map[string]string{"token-delivery": delivery}}, 1)
		w := r.vm.Worker(0)
		r.CP(1).Elect()
		r.Settle()
		assert.NotContains(t, r.Leader().Status.Message, "former leader")
		r.CP(1).Pause()
		r.CP(0).Elect()
		r.Settle()

		old := w.Tokens
		assert.Regexp(t, warning, r.act("revoke-tokens", juju.Params{"unit": "vm/0"})["warning"])
		r.pass(2 * time.Minute)
		assert.Regexp(t, warning, r.Leader().Status.Message)
		for pass := 0; pass < 2 && delivery == "auto"; pass++ { // Each unit's databag wins once.
			r.vm.Relation.SetAppBag(r.App, juju.Bag{"wake": string(rune('a' + pass))})
			r.Settle()
			require.NoError(t, w.Waiting)
			assert.NotEqual(t, old, w.Tokens)
			assert.True(t, r.Leader().Accepts(w.Kubelet))
		}

		r.CP(1).Resume()
		r.Settle()
		r.requireServed(w)
		assert.NotContains(t, r.Leader().Status.Message, "former leader")
	}
}

func (r rig) addCilium() *charms.Cilium {
	cilium := &charms.Cilium{CIDR: cluster.PodCIDR}
	r.Deploy("cilium", cilium.Charm(), 0)
	r.Relate("cp:cni", "cilium:cni")
	r.Settle()
	return cilium
}

func TestOnlyTheOperatorReplacesAClientTokenUnderCilium(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Mode: cluster.Full, Without: []string{"calico"}, Config: inDatabag}, 1)
	csi := r.AddRequirer("csi", charms.NewClient(), 1).Worker(0)
	cilium, w := r.addCilium(), r.vm.Worker(0)
	first, admin := w.Tokens, r.Leader().AdminToken()
	const kept = "client tokens of vm are due, but new ones restart cilium; when that suits: juju run cp/leader rotate-tokens application=vm"
	assert.NotContains(t, r.Leader().Status.Message, "cilium")

	r.App.ResetConfig("token-delivery")
	r.Settle()
	r.finishRotation(w)
	r.requireRefused(first.Kubelet, first.Proxy)
	assert.Contains(t, r.Leader().Status.Message, kept)

	moved, storage := w.Tokens, csi.Client
	r.pass(15 * day)
	r.finishRotation(w)
	r.requireRefused(moved.Kubelet, moved.Proxy, storage, admin)
	r.requireServed(w)
	assert.Equal(t, map[string]int{"active": 3}, r.statesOf("vm/0"), "the kept token starts no further rotation")
	assert.Equal(t, first.Client, w.Client)
	assert.Zero(t, cilium.Restarts, "the control plane's own rotation")

	assert.Contains(t, r.act("rotate-tokens", juju.Params{"application": "vm"})["warning"], "cilium restart")
	r.finishRotation(w)
	r.requireRefused(first.Client)
	assert.NotContains(t, r.Leader().Status.Message, "cilium")
}

func TestAHardExpiryReplacesAClientTokenUnderCiliumInTime(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Config: map[string]string{"token-expiry": "hard"}}, 1)
	r.addCilium()
	r.pass(15 * day)
	r.Advance(15 * day)
	r.requireServed(r.vm.Worker(0))
}
