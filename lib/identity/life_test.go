package identity_test

import (
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/identity"
)

func TestALaggingUnitHoldsUpRotationButNotJoins(t *testing.T) {
	l := newLeader(t, "cp/0", "cp/1")
	l.ask("vm/0", node("a"))
	l.down["cp/1"] = true
	l.rotate(identity.Selector{Unit: "vm/0"})
	l.wait(identity.LagLimit - time.Second)
	l.ask("vm/1", node("b"))
	require.Empty(t, l.ledger.Lagging(l.reports, l.now))
	require.False(t, l.holder("vm/1").Served())

	l.wait(time.Second)
	assert.Equal(t, []string{"cp/1"}, l.ledger.Lagging(l.reports, l.now), "a later change must not restart its clock")
	assert.True(t, l.holder("vm/1").Served())
	assert.Equal(t, states{identity.Active: 3, identity.Pending: 3}, l.states("vm/0"))

	l.down["cp/1"] = false
	l.settle()
	assert.Equal(t, states{identity.Active: 3, identity.Retiring: 3}, l.states("vm/0"))
}

func TestOldTokensLastUntilTheNewAreUsedAndTheOverlapHasPassed(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.ask("vm/0", node("a"))
	l.use("vm/0")
	l.rotate(identity.Selector{Application: "vm"})
	l.wait(day)
	l.use("vm/0")
	l.wait(10*time.Minute - time.Second)
	require.Equal(t, states{identity.Active: 3, identity.Retiring: 3}, l.states("vm/0"))
	l.wait(time.Second)
	assert.Equal(t, states{identity.Active: 3}, l.states("vm/0"))
}

func TestRotatingMidRotationQueuesOneMore(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.ask("vm/0", node("a"))
	l.rotate(identity.Selector{Unit: "vm/0"})
	second := l.kubelet("vm/0")
	for range 5 {
		l.rotate(identity.Selector{Unit: "vm/0"})
	}
	require.Equal(t, second, l.kubelet("vm/0"))
	require.Equal(t, states{identity.Active: 3, identity.Retiring: 3}, l.states("vm/0"))

	for range 2 {
		l.use("vm/0")
		l.wait(time.Hour)
	}
	assert.NotEqual(t, second, l.kubelet("vm/0"))
	assert.Equal(t, states{identity.Active: 3}, l.states("vm/0"))
}

func TestAPoolRotatesTogetherAtHalfItsTTL(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.ask("vm/0", node("a"))
	l.wait(14 * day)
	l.ask("vm/1", node("b"))
	l.ask("metal/0", node("c"))
	l.wait(day - time.Second)
	require.Equal(t, states{identity.Active: 3}, l.states("vm/0"))

	l.wait(time.Second)
	assert.Equal(t, states{identity.Active: 3, identity.Retiring: 3}, l.states("vm/0"))
	assert.Equal(t, states{identity.Active: 3, identity.Retiring: 3}, l.states("vm/1"))
	assert.Equal(t, states{identity.Active: 6, identity.Retiring: 6}, l.states("cp/0"))
	assert.Equal(t, states{identity.Active: 3}, l.states("metal/0"))
}

func TestAZeroTTLNeverRotates(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.policy = identity.Policy{Hard: true}
	l.ask("vm/0", node("a"))
	l.wait(5000 * day)
	assert.Equal(t, states{identity.Active: 3}, l.states("vm/0"))
}

func TestAnExpiredTokenIsReplacedWithoutALaggingUnit(t *testing.T) {
	l := newLeader(t, "cp/0", "cp/1")
	l.policy.Hard = true
	l.ask("vm/0", node("a"))
	first := l.kubelet("vm/0")
	l.down["cp/1"] = true
	l.wait(16 * day)
	l.wait(13 * day)
	require.Equal(t, first, l.kubelet("vm/0"))
	l.wait(day)
	assert.NotEqual(t, first, l.kubelet("vm/0"))
	assert.Zero(t, l.states("vm/0")[identity.Expired])
}

func TestRevokingOneTokenLeavesTheOthers(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.ask("vm/0", node("a"))
	before, _ := l.holder("vm/0").Credentials()
	l.do(func(d *identity.Draft) {
		outcome, err := d.Revoke(identity.Selector{TokenID: l.kubelet("vm/0")}, true, "test")
		require.NoError(t, err)
		assert.Equal(t, identity.Outcome{Tokens: 1, Holders: []string{"vm/0"}}, outcome)
	})
	after, _ := l.holder("vm/0").Credentials()
	assert.NotEqual(t, before.Tokens[identity.Kubelet].ID(), after.Tokens[identity.Kubelet].ID())
	assert.Equal(t, before.Tokens[identity.Client].ID(), after.Tokens[identity.Client].ID())
	assert.NotEqual(t, before.Revision, after.Revision)
}

func TestADraftNeverChangesItsLedger(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.ask("vm/0", node("a"))
	committed, before := l.ledger, l.ledger.Memory()
	l.do(func(d *identity.Draft) {
		_, err := d.Revoke(identity.Selector{All: true}, true, "test")
		require.NoError(t, err)
	})
	assert.Equal(t, before, committed.Memory())
}

func TestNoLedgerComesOfADraftWithoutRandomness(t *testing.T) {
	l := newLeader(t, "cp/0")
	d := l.ledger.Edit(l.now, iotest.ErrReader(assert.AnError))
	d.Ask(worker("vm/0"), 1, node("a"))
	d.Reconcile(func(string) identity.Policy { return l.policy })
	next, err := d.Finish()
	assert.Nil(t, next)
	assert.ErrorIs(t, err, assert.AnError)
}

func TestMemoryKnowsARevivedTokenFromANewOne(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.ask("vm/0", node("a"))
	backup, revoked := l.ledger, l.kubelet("vm/0")
	l.do(func(d *identity.Draft) {
		_, err := d.Revoke(identity.Selector{TokenID: revoked}, true, "test")
		require.NoError(t, err)
	})
	memory := l.ledger.Memory()

	l.ledger = backup
	l.hook(func(d *identity.Draft) {
		assert.True(t, d.TakeReports(identity.Reports{"cp/0": {Ahead: memory.Generation}}))
		d.Ask(worker("vm/1"), 1, node("b"))
	})
	assert.Greater(t, l.ledger.Generation, memory.Generation)
	assert.Equal(t, []string{revoked}, memory.Dead(l.ledger))
}
