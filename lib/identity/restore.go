package identity

import (
	"hash/crc32"
	"slices"
	"time"
)

const (
	// timeToRestate is how long units have to write their requests again, after
	// a restore of Juju's data has put older ones back.
	timeToRestate = 10 * time.Minute
	// timeToRestoreEtcd is how long a restored ledger waits for its joined nodes' claims.
	timeToRestoreEtcd = 7 * 24 * time.Hour
	// maxFormer is how many of a unit's former names are remembered.
	maxFormer = 8
)

// skipPast makes the draft newer than a generation that Juju has lost. Its
// secrets are of the same age as its databags, so they are written again.
func (d *Draft) skipPast(lost uint64) {
	d.Generation, d.RolledBack, d.changed = max(d.Generation, lost+1), d.now, true
	for _, h := range d.Holders {
		h.Secret.Content, h.Restored = "", len(h.Former) > 0
	}
}

// FromBackup is for a ledger of which any number of later generations may be lost.
// Nodes that joined in those are still in etcd, and a mark picks only what is of an
// earlier generation. No ledger counts its way up to the seconds since 1970.
func (d *Draft) FromBackup() {
	if d.Joining.Begun() {
		d.Generation, d.Recovered, d.changed = max(d.Generation, uint64(d.now.Unix())), d.now, true
	}
}

// TakeOwnReport is TakeReports for a revocation, which hears from no other
// unit. It leaves a rollback for the next TakeReports to tell of.
func (d *Draft) TakeOwnReport(unit string, r Report) {
	d.RollbackUntold = d.TakeReports(Reports{unit: r})
}

// JustRolledBack reports whether units still have time to write their requests
// again, after a restore of Juju's data.
func (d *Draft) JustRolledBack() bool { return d.now.Sub(d.RolledBack).Abs() < timeToRestate }

// mayBeRestored reports whether a request may be one that a restore put back.
// For a former name that holds however long the unit's agent is down.
func (d *Draft) mayBeRestored(h *Holder, r Request) bool {
	if h.Restored && r.User != h.Request.User && slices.Contains(h.Former, nameDigest(r.User)) {
		return true
	}
	d.believe(h)
	return d.JustRolledBack() && !h.Request.equal(r)
}

func (d *Draft) believe(h *Holder) {
	if h.Restored {
		h.Restored, d.changed = false, true
	}
}

// noteFormer remembers the name that a unit is about to stop asking for.
func (h *Holder) noteFormer(next Request) {
	digest := nameDigest(h.Request.User)
	if h.Request.User != "" && h.Request.User != next.User && !slices.Contains(h.Former, digest) {
		h.Former = slices.Concat(h.Former[max(0, len(h.Former)+1-maxFormer):], []uint32{digest})
	}
}

// nameDigest keeps former names out of the ledger's limits. A collision only
// makes a rename wait.
func nameDigest(user string) uint32 { return crc32.ChecksumIEEE([]byte(user)) }
