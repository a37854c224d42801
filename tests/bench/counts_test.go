package bench_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// The targets that are counts hold on any machine, so they are tests too.
const (
	callBudget     = 60 + 3*applications
	processBudget  = 3
	credsChanges   = 3
	maxSealedBytes = 2_000_000
)

func TestAJoinTakesTheSameCallsAtAnySize(t *testing.T) {
	f := newFleet(t, cluster.Options{Mode: cluster.Full, Units: 2, Config: map[string]string{"token-delivery": "databag"}})
	f.growTo(applications)
	atTen := f.join()
	f.growTo(mostWorkers)
	assert.LessOrEqual(t, f.sealedBytes(), maxSealedBytes)

	join := f.join()
	assert.Equal(t, each(atTen, calls), each(join, calls))
	assert.LessOrEqual(t, most(join, calls), callBudget)
	assert.LessOrEqual(t, most(join, commands), processBudget)
	assert.Equal(t, each(atTen, requests), each(join, requests))

	t.Run("a hook with nothing to do writes nothing", func(t *testing.T) {
		changed, updateStatus := f.idle()
		assert.Empty(t, cluster.Changes(slices.Concat(changed, updateStatus)...))
		assert.LessOrEqual(t, most(changed, calls), most(join, calls))
		assert.LessOrEqual(t, most(updateStatus, calls), callBudget)
	})
	t.Run("the listing fits in a result, and is whole in a file", func(t *testing.T) {
		longest, rows := f.listing()
		assert.LessOrEqual(t, longest, hooktool.MaxArgument)
		assert.Len(t, f.Leader().Rows(), rows)
		assert.Greater(t, rows, 3*mostWorkers)
	})
}

func requests(hook *juju.Record) int { return len(hook.Requests) }

func TestAJoinBySecretTakesTheSameCallsAtAnySize(t *testing.T) {
	f := newFleet(t, cluster.Options{Config: map[string]string{"token-delivery": "secrets"}, Unwatched: true})
	f.growTo(applications)
	atTen := f.join()
	f.growTo(mostWorkers)
	assert.LessOrEqual(t, f.sealedBytes(), maxSealedBytes)

	join := f.join()
	assert.Len(t, f.Secrets(), f.workers+1, "one for each worker, and the ledger's key")
	assert.Equal(t, each(atTen, calls), each(join, calls))
	assert.LessOrEqual(t, most(join, calls), callBudget)
}

func TestWorkersThatAskTogetherAreServedTogether(t *testing.T) {
	for _, delivery := range []string{"databag", "secrets"} {
		t.Run(delivery, func(t *testing.T) {
			changes := burst(t, cluster.Options{Units: 2, Config: map[string]string{"token-delivery": delivery}, Unwatched: true})
			assert.LessOrEqual(t, changes, credsChanges)
		})
	}
}
