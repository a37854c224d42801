// Package model_test runs random sequences of events against the real hooks,
// and checks the promises after every hook.
//
// It knows the charm only by what an operator or a worker can see: token files,
// backups, databags and action results. It shares none of the ledger's rules.
package model_test

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-charm/muster/tests/cluster"
)

// What runs unless MUSTER_SOAK asks for a number of random sequences.
const (
	usualSequences = 100
	shortSequences = 15 // With -short.
	usualSeed      = 1
)

// meanEvents is the mean length of a sequence.
const meanEvents = 12

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // The heap is small, and each hook makes it anew.
	cluster.Main(m)
}

func TestThePromisesHoldWhateverHappens(t *testing.T) {
	shards, sequences := 1, usualSequences
	if testing.Short() {
		sequences = shortSequences
	}
	if soak := os.Getenv("MUSTER_SOAK"); soak != "" {
		total, err := strconv.Atoi(soak)
		require.NoError(t, err, "MUSTER_SOAK is a number of sequences")
		shards = runtime.GOMAXPROCS(0)
		sequences = (total + shards - 1) / shards
	} else {
		setUnlessGiven(t, "rapid.seed", usualSeed)
	}
	setUnlessGiven(t, "rapid.checks", sequences)
	setUnlessGiven(t, "rapid.steps", meanEvents)

	for shard := range shards {
		t.Run(fmt.Sprint("shard", shard), func(t *testing.T) {
			t.Parallel()
			rapid.Check(t, func(t *rapid.T) {
				w := newWorld(t)
				t.Repeat(w.events())
				w.heal()
				w.finishRotations()
				w.finishKeyRotations()
			})
		})
	}
}

func setUnlessGiven(t *testing.T, name string, value int) {
	t.Helper()
	given := false
	flag.Visit(func(f *flag.Flag) { given = given || f.Name == name })
	if !given {
		require.NoError(t, flag.Set(name, strconv.Itoa(value)))
	}
}
