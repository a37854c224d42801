package identity

import (
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/claim"
)

// MaxBarredNodes is the most names that can be barred from joining. The oldest gives way.
const MaxBarredNodes = 1000

// Joining is the ledger's word on the nodes that Juju does not manage. Their
// names and tokens are in their claims, so it has only an id for each. Its lists
// are replaced, and never changed in place.
type Joining struct {
	// Since is the generation of the first join token.
	Since uint64 `json:"since,omitempty"`
	// Pools are those that have a join token or a member, sorted.
	Pools []string   `json:"pools,omitempty"`
	Roll  claim.Roll `json:"roll,omitzero"`
	// Everywhere is a generation that every unit has served.
	Everywhere uint64 `json:"everywhere,omitempty"`
	// Barred are the names that were revoked without reissue, oldest first.
	Barred []claim.Mark `json:"barred,omitempty"`
	// Reprieves are those of the pools whose expiry has become stricter.
	Reprieves map[string]claim.Reprieve `json:"reprieves,omitempty"`
	// UsedSecrets says that a join token has been kept in a Secret.
	UsedSecrets bool `json:"used-secrets,omitempty"`
}

// Begun reports whether the cluster has ever had a join token.
func (j Joining) Begun() bool { return j.Since != 0 }

// BarredNodes returns the names under which no machine may join.
func (j Joining) BarredNodes() []string {
	names := make([]string, len(j.Barred))
	for i, k := range j.Barred {
		names[i] = k.Node
	}
	return names
}

// JoinPolicy returns what a unit that serves the ledger tells its daemon.
func (l *Ledger) JoinPolicy() claim.Policy {
	p := claim.Policy{
		Generation: l.Generation, JoinTokens: map[string]claim.Terms{}, Units: map[string]string{},
		Barred: l.Joining.Barred, Roll: l.Joining.Roll, TTL: l.Settings.TTL, Hard: l.Settings.Hard, Overlap: l.Settings.Overlap,
		Pools: l.Settings.Pools, Reprieves: l.Joining.Reprieves,
	}
	for _, node := range l.Nodes() {
		p.Units[strings.ToLower(node.Name)] = node.Unit
	}
	for _, h := range l.Joiners() {
		for _, t := range h.Tokens {
			p.JoinTokens[t.ID()] = claim.Terms{
				Pool: h.Application(), MaxNodes: h.Invitation.MaxNodes, NamePattern: h.Invitation.NamePattern,
				Issued: t.Issued, Expires: t.Terms.Expires, Superseded: t.State != Active,
			}
		}
	}
	return p
}

// TakeCopy brings the roll up to what the leader's daemon has seen. It waits for
// every unit, as one that is behind may still admit what a tombstone ends.
func (d *Draft) TakeCopy(c claim.Copy) {
	if all, _ := d.servedBy(); all < d.committed || c.Synced.IsZero() {
		return
	}
	d.dateTombstones()
	if d.awaitsEtcd(c) {
		return
	}
	// A clock that ran ahead has left a watermark which ends every node that joins.
	if d.Joining.Roll.Watermark.After(d.now) {
		d.Joining.Roll.Watermark, d.changed = d.now.Add(-claim.Skew), true
	}
	if roll, changed := d.Joining.Roll.Advance(c); changed {
		d.Joining.Roll, d.changed = roll, true
	}
	var pools []string
	for _, h := range d.Joiners() {
		pools = append(pools, h.Application())
	}
	for _, m := range d.Living(c) {
		pools = append(pools, m.Pool)
	}
	d.setPools(pools)
}

// awaitsEtcd reports whether the ledger has come from a backup, and the etcd with
// its members' claims has yet to. To go by the copy then would end them all.
func (d *Draft) awaitsEtcd(c claim.Copy) bool {
	return d.now.Sub(d.Recovered) < timeToRestoreEtcd &&
		!slices.ContainsFunc(c.Members, func(m claim.Member) bool { return m.Joined.Before(d.Recovered) }) &&
		!slices.ContainsFunc(c.Departed, func(m claim.Departure) bool { return m.Joined.Before(d.Recovered) })
}

// dateTombstones starts the time of each from when every unit is known to have
// it. Until then a member that it ends could still join.
func (d *Draft) dateTombstones() {
	isNew := func(k claim.Mark) bool { return k.Generation > d.Joining.Everywhere }
	if !slices.ContainsFunc(d.Joining.Roll.Tombstones, isNew) {
		return
	}
	tombstones := slices.Clone(d.Joining.Roll.Tombstones)
	for i, k := range tombstones {
		if isNew(k) {
			tombstones[i].At = d.now
		}
	}
	d.Joining.Roll.Tombstones, d.Joining.Everywhere, d.changed = tombstones, d.committed, true
}

func (d *Draft) setPools(pools []string) {
	if pools = slices.Compact(slices.Sorted(slices.Values(pools))); !slices.Equal(pools, d.Joining.Pools) {
		d.Joining.Pools, d.changed = pools, true
	}
}

// reprieveMembers is reprieve for the pools of joined nodes, given their next policies.
func (d *Draft) reprieveMembers(policies map[string]Policy) {
	if !d.Joining.Begun() {
		return
	}
	reprieves := map[string]claim.Reprieve{}
	for _, pool := range d.Joining.Pools {
		old, known := d.Policies[pool]
		r, next := d.Joining.Reprieves[pool], policies[pool]
		if known && next.enforced() && (!old.enforced() || next.TTL < old.TTL) {
			if !old.enforced() {
				r.TTL = 0
			} else if !r.Until.After(d.now) {
				r.TTL = old.TTL
			}
			r.Until = d.now.Add(reprieve)
		}
		if r.Until.After(d.now) {
			reprieves[pool] = r
		}
	}
	d.Joining.Reprieves = reprieves
}

// mark returns k as of this draft.
func (d *Draft) mark(k claim.Mark) claim.Mark {
	k.Generation, k.Made, k.At, d.changed = d.Generation, d.now, d.now, true
	return k
}

// withMark returns the marks with k in place of any that picks the same members.
func withMark(marks []claim.Mark, k claim.Mark) []claim.Mark {
	return append(slices.DeleteFunc(slices.Clone(marks), func(old claim.Mark) bool { return covers(k, old) }), k)
}

// covers reports whether k picks the same members as old, and is no older.
func covers(k, old claim.Mark) bool {
	return k.ID == old.ID && k.Node == old.Node && k.Pool == old.Pool && k.JoinToken == old.JoinToken && k.Generation >= old.Generation
}

// lacks reports whether a revocation is news to j.
func (j Joining) lacks(tombstone claim.Mark) bool {
	return !tombstone.At.Add(claim.Skew).Before(j.Roll.Watermark) &&
		!slices.ContainsFunc(j.Roll.Tombstones, func(k claim.Mark) bool { return covers(k, tombstone) })
}

// revocations returns only what has ended members.
func (j Joining) revocations() Joining {
	return Joining{Roll: claim.Roll{Tombstones: j.Roll.Tombstones}, Barred: j.Barred}
}

// MissedBy returns the revocations in j that a ledger has lost, with the names that they barred.
func (j Joining) MissedBy(l *Ledger) (missed Joining) {
	for _, k := range j.Roll.Tombstones {
		if !l.Joining.lacks(k) {
			continue
		}
		missed.Roll.Tombstones = append(missed.Roll.Tombstones, k)
		for _, bar := range j.Barred {
			if bar.Generation == k.Generation {
				missed.Barred = withMark(missed.Barred, bar)
			}
		}
	}
	return missed
}

// WithRevocations returns the same generation of the ledger, with those of j that it has missed.
func (l *Ledger) WithRevocations(j Joining) *Ledger {
	missed := j.MissedBy(l)
	if len(missed.Roll.Tombstones) == 0 {
		return l
	}
	c := *l
	for _, k := range missed.Roll.Tombstones {
		c.Joining.Roll.Tombstones = withMark(c.Joining.Roll.Tombstones, k)
	}
	for _, k := range missed.Barred {
		c.Joining.Barred = withMark(c.Joining.Barred, k)
	}
	return &c
}

// takeJoining puts back what a unit remembers of joined nodes, and this ledger has missed.
func (d *Draft) takeJoining(r Report) {
	if newer := r.Ahead != 0 && r.Ahead >= d.committed; newer && r.Joining.Begun() {
		own := d.Joining
		d.Joining, d.changed = r.Joining, true
		d.Joining = d.WithRevocations(own).Joining
	} else if with := d.WithRevocations(r.Joining); with != d.Ledger {
		d.Joining, d.changed = with.Joining, true
	}
}
