package main

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
)

// onTheLine has made-up figures that just meet every target.
const onTheLine = `cpu: Some CPU @ 2GHz
BenchmarkHooks-2   1   90 calls-at-10   90 calls-at-5000   3.000 processes   10 floor-ratio   400 hook-ms   40 floor-ms
BenchmarkMore-2    1   12 size-ratio   33 hook-at-500-ms   100 hook-resident-MB   0 idle-writes   90 idle-calls
BenchmarkOther-2   1   90 update-status-calls   3 creds-changes   2000000 sealed-bytes   10000000 charm-bytes
BenchmarkList-2    1   131071 listing-bytes   15000 listing-rows   15000 tokens
BenchmarkHook-2    1   0.5000 throughput-ratio   5000 reviews/s   1 wrong-token-ratio   40 peak-resident-MB   30 resident-MB   0 failed-reviews
BenchmarkJoin-2    1   74 join-calls   500 idle-with-nodes-ms   600 idle-with-taints-ms   100 idle-resident-MB
BenchmarkTrail-2   1   5 events-s   1 one-token-s   1 holders-s   100 events-resident-MB
BenchmarkSpot-2    1   30 burst-seconds   0 burst-hooks-and-restarts   100 joined-resident-MB   0 joined-extra-calls
PASS
`

func TestEachTargetIsMetOnTheLineAndMissedPastIt(t *testing.T) {
	m := parse(onTheLine)
	assert.NotContains(t, table(targets(m)), "**no**")
	assert.Empty(t, m.missing)
	assert.Equal(t, "Some CPU @ 2GHz", m.cpu)

	missable := map[string]bool{}
	for unit, value := range m.values {
		for _, moved := range []float64{value - 0.01, value + 0.01} {
			worse := &metrics{values: maps.Clone(m.values)}
			worse.values[unit] = moved
			for _, r := range targets(worse) {
				missable[r.target] = missable[r.target] || !r.met
			}
		}
	}
	for target, missed := range missable {
		assert.True(t, missed, target)
	}
}

func TestAFigureThatWasNotReportedIsNoZero(t *testing.T) {
	m := parse("PASS\n")
	targets(m)
	assert.Contains(t, m.missing, "failed-reviews")
}
