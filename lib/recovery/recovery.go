// Package recovery decides which copy of the ledger a unit believes after a
// crash, an election or a restore: the one in Juju, or the one on its disk.
package recovery

// Condition is the state in which a copy was found.
type Condition int

// The states of a copy.
const (
	Missing Condition = iota
	Damaged
	Whole
)

// Copy is what has to be known of one copy of the ledger.
type Copy struct {
	Condition Condition
	// Lineage tells one cluster's ledger from another's.
	Lineage    string
	Generation uint64
	// Sealed is the ledger's text. Two leaders can each make the same generation.
	Sealed string
}

// Verdict says which copy to believe, or why neither will do.
type Verdict string

// The verdicts.
const (
	// UseJuju is the usual case: Juju's ledger is the one on disk, or a later one.
	UseJuju Verdict = "use Juju's"
	// UseDisk says that Juju has lost a ledger which this unit has served.
	UseDisk Verdict = "use the disk's"
	// NoLedger says that none has reached this unit yet.
	NoLedger Verdict = "there is none yet"
	// JujuDamaged says that Juju's cannot be opened. It may be the newer, so
	// the one on disk must not take its place unasked.
	JujuDamaged Verdict = "Juju's is damaged"
	// Lost says that Juju has none, and the one on disk is damaged.
	Lost Verdict = "both are lost"
	// OtherCluster says that the two are of different clusters.
	OtherCluster Verdict = "Juju's is another cluster's"
)

// Choose compares the two copies.
func Choose(juju, disk Copy) Verdict {
	switch {
	case juju.Condition == Damaged:
		return JujuDamaged
	case juju.Condition == Missing && disk.Condition == Missing:
		return NoLedger
	case juju.Condition == Missing && disk.Condition == Damaged:
		return Lost
	case juju.Condition == Missing:
		return UseDisk
	case disk.Condition != Whole || disk.Sealed == juju.Sealed:
		return UseJuju
	case juju.Lineage != disk.Lineage:
		return OtherCluster
	case juju.Generation <= disk.Generation:
		return UseDisk
	}
	return UseJuju
}
