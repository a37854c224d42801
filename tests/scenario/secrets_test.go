package scenario_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func TestMovingToSecretsFailsNoRequestAndEndsWhatWasInTheDatabag(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, move func(rig) }{
		"the option": {
			func(r rig) { r.App.SetConfig(inDatabag) },
			func(r rig) { r.App.ResetConfig("token-delivery") },
		},
		"a refresh of the workers": {
			func(r rig) { r.vm.Schemas = nil },
			func(r rig) { r.vm.Schemas = []int{0}; r.vm.Refresh(r.vm.Charm()) },
		},
	} {
		r := newRig(t, cluster.Options{Units: 2, Config: map[string]string{"token-ttl": "0"}}, 0)
		c.before(r)
		workers := []*charms.Worker{r.vm.Add(), r.vm.Add()}
		r.Settle()
		old := append(workers[0].All(), workers[1].All()...)
		r.Use(old...)
		require.Contains(t, fmt.Sprint(r.vm.Relation.UnitBag(r.Leader().Unit)), old[0].Reveal(), name)

		c.move(r)
		for r.Step() != nil {
			r.requireServed(workers...)
		}
		r.pass(overlap)
		r.requireAccepted(old...)
		r.finishRotation(workers...)
		r.requireRefused(old...)
		r.requireServed(workers...)
		assert.NotContains(t, fmt.Sprint(r.vm.Relation.UnitBag(r.Leader().Unit)), "muster_", name)
		assert.Equal(t, map[string]int{"active": 3}, r.statesOf("vm/0"), name)
	}
}

func TestWorkersBehindAConsumedOfferAreServedInTheDatabag(t *testing.T) {
	t.Parallel()
	for _, goalFails := range []bool{false, true} {
		r := newRig(t, cluster.Options{Unwatched: true}, 0)
		if goalFails {
			r.Leader().BreakTool("goal-state", "not found")
		}
		far := charms.NewWorker()
		w := far.Of(r.Deploy("far", far.Charm(), 1).Units()[0])
		r.RelateAcrossModels("far:kube-control", "cp:kube-control")
		near := r.vm.Add()
		failures := r.failedHooks()
		if goalFails {
			assert.Equal(t, 1, failures, "nothing showed where the unit is")
			r.UpdateStatus()
			assert.Contains(t, r.Leader().Status.Message, "Juju would not grant far/0 a secret")
			r.Leader().MendTool("goal-state")
			r.UpdateStatus()
		} else {
			assert.Zero(t, failures)
		}
		r.requireServed(w, near)
		assert.Nil(t, r.secretOf(w))
		assert.NotNil(t, r.secretOf(near))
		assert.NotContains(t, r.Leader().Status.Message, "grant")
	}
}

// failedHooks settles the model, and counts the hooks that fail on the way.
func (r rig) failedHooks() (failures int) {
	r.t.Helper()
	for record := r.Step(); record != nil; record = r.Step() {
		if record.Err != nil {
			failures++
		}
		require.Less(r.t, failures, 10, "%s keeps failing", record)
	}
	return failures
}

func TestACommitThatFailsAfterItsGrantsDelaysNoJoin(t *testing.T) {
	t.Parallel()
	for steps := range 12 {
		r := newRig(t, cluster.Options{Unwatched: true}, 0)
		w := r.vm.Add()
		for range steps {
			r.Step()
		}
		r.Leader().FailCommit()
		r.failedHooks()
		r.requireServed(w)
	}
}

func TestAnActionRisksNoGrant(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Unwatched: true}, 1)
	ending := r.AddPool("metal", 1)
	for len(r.Leader().MustRun("list-identities", juju.Params{"state": "pending", "format": "json"})["identities"]) < 10 {
		require.NotNil(t, r.Step())
	}
	ending.Relation.Remove()
	r.MustRun("rotate-tokens", juju.Params{"unit": "vm/0"})
	r.failedHooks()
	r.requireServed(r.vm.Worker(0))
}

func TestSecretsForACrowdComeInBatchesAndOnePublication(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Unwatched: true}, 0)
	r.vm.Seat(260)
	most, publications := 0, 0
	for _, record := range r.UpdateStatus() {
		writes := fmt.Sprint(record.Writes)
		most = max(most, strings.Count(writes, "secret-add"))
		publications += strings.Count(writes, "creds")
	}
	assert.Equal(t, 250, most)
	assert.Equal(t, 1, publications)
	assert.Len(t, r.published(r.Leader(), r.vm), 260)
}
