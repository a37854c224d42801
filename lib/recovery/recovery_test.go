package recovery_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/lib/recovery"
)

func TestChoose(t *testing.T) {
	whole := func(lineage string, generation uint64, sealed string) recovery.Copy {
		return recovery.Copy{Condition: recovery.Whole, Lineage: lineage, Generation: generation, Sealed: sealed}
	}
	missing, damaged := recovery.Copy{}, recovery.Copy{Condition: recovery.Damaged}
	fifth, sixth := whole("ours", 5, "five"), whole("ours", 6, "six")

	for _, c := range []struct {
		story      string
		juju, disk recovery.Copy
		want       recovery.Verdict
	}{
		{"a new cluster", missing, missing, recovery.NoLedger},
		{"a new unit", fifth, missing, recovery.UseJuju},
		{"nothing has changed", fifth, fifth, recovery.UseJuju},
		{"the leader has moved on", sixth, fifth, recovery.UseJuju},
		{"this unit's disk was damaged", fifth, damaged, recovery.UseJuju},
		{"Juju was restored", fifth, sixth, recovery.UseDisk},
		{"Juju was restored, and a leader made that generation again", whole("ours", 6, "another six"), sixth, recovery.UseDisk},
		{"the ledger was deleted from Juju", missing, fifth, recovery.UseDisk},
		{"it was deleted from Juju and damaged on disk", missing, damaged, recovery.Lost},
		{"Juju's cannot be opened", damaged, fifth, recovery.JujuDamaged},
		{"nor can this unit's", damaged, damaged, recovery.JujuDamaged},
		{"a new unit cannot open Juju's", damaged, missing, recovery.JujuDamaged},
		{"another cluster's backup is on this disk", fifth, whole("theirs", 9, "nine"), recovery.OtherCluster},
		{"an older one of those", fifth, whole("theirs", 2, "two"), recovery.OtherCluster},
	} {
		assert.Equal(t, c.want, recovery.Choose(c.juju, c.disk), c.story)
	}
}
