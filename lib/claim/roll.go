package claim

import (
	"slices"
	"time"
)

// Skew is how far the watermark stays behind, for clocks that differ and claims on their way.
const Skew = 10 * time.Minute

// Roll is the ledger's record of joined nodes. A member that joined before the
// watermark and is not listed is dead, so the record does not grow with the dead.
type Roll struct {
	Watermark time.Time `json:"watermark,omitzero"`
	// Listed are the IDs of members, sorted.
	Listed []string `json:"listed,omitempty"`
	// Tombstones end the members that they pick.
	Tombstones []Mark `json:"tombstones,omitempty"`
	// Rotations make the tokens of the members that they pick due.
	Rotations []Mark `json:"rotations,omitempty"`
}

// Mark picks the members that match all of ID, Node, Pool and JoinToken that it
// sets, and so with none of them, every member.
type Mark struct {
	ID        string `json:"id,omitempty"`
	Node      string `json:"node,omitempty"`
	Pool      string `json:"pool,omitempty"`
	JoinToken string `json:"joinToken,omitempty"`
	// Generation is the first to have the mark. What a daemon admits once it knows
	// that generation is spared, whatever the clocks say.
	Generation uint64 `json:"generation"`
	// Made is when that was. At moves on to when every unit is known to have it.
	Made time.Time `json:"made,omitzero"`
	At   time.Time `json:"at"`
}

// Picks reports whether m matches the mark, whenever it joined.
func (k Mark) Picks(m Member) bool {
	is := func(want, have string) bool { return want == "" || want == have }
	return is(k.ID, m.ID) && is(k.Node, m.Node) && is(k.Pool, m.Pool) && is(k.JoinToken, m.JoinToken)
}

// ends spares a machine that has joined again. That has a new ID, so a mark by ID needs no generation.
func (k Mark) ends(m Member) bool { return (m.Generation < k.Generation || k.ID != "") && k.Picks(m) }

// Misses reports whether the mark was meant for m, and does not end it. After a
// restore, m may be of a generation that the ledger has lost.
func (k Mark) Misses(m Member) bool {
	return k.Picks(m) && !k.ends(m) && m.Joined.Add(Skew).Before(k.Made)
}

func (k Mark) outdates(m Member) bool { return m.Newest().Generation < k.Generation && k.Picks(m) }

// Ends reports whether m is dead.
func (r Roll) Ends(m Member) bool {
	return r.Omits(m.ID, m.Joined) || slices.ContainsFunc(r.Tombstones, func(k Mark) bool { return k.ends(m) })
}

// Omits reports whether the watermark alone keeps a member dead.
func (r Roll) Omits(id string, joined time.Time) bool {
	return joined.Before(r.Watermark) && !r.lists(id)
}

func (r Roll) lists(id string) bool {
	_, found := slices.BinarySearch(r.Listed, id)
	return found
}

// Outdates reports whether a rotation waits for m to renew its tokens.
func (r Roll) Outdates(m Member) bool {
	return slices.ContainsFunc(r.Rotations, func(k Mark) bool { return k.outdates(m) })
}

// Advance returns the roll brought up to a daemon's copy, and whether that
// changed it. Time alone changes nothing once no mark or departure is left.
//
// Do not call it while a unit lags: its daemon may still admit what a tombstone ends.
func (r Roll) Advance(c Copy) (Roll, bool) {
	next := Roll{Watermark: c.Synced.Add(-Skew).UTC().Truncate(time.Second)}
	if c.Synced.IsZero() || next.Watermark.Before(r.Watermark) {
		return r, false // The copy may lack members that are listed.
	}
	members := slices.DeleteFunc(slices.Clone(c.Members), r.Ends)
	for _, m := range members {
		next.Listed = append(next.Listed, m.ID)
	}
	// These keep their place, and so every mark that may pick one of them stays.
	unverified := slices.DeleteFunc(slices.Clone(c.Unverified), func(id string) bool { return !r.lists(id) })
	next.Listed = slices.Compact(slices.Sorted(slices.Values(append(next.Listed, unverified...))))
	passed := func(k Mark) bool { return len(unverified) == 0 && k.At.Add(Skew).Before(next.Watermark) }
	next.Tombstones = slices.DeleteFunc(slices.Clone(r.Tombstones), passed)
	next.Rotations = slices.DeleteFunc(slices.Clone(r.Rotations), func(k Mark) bool {
		return passed(k) && !slices.ContainsFunc(members, k.outdates)
	})
	omitsMore := slices.ContainsFunc(c.Departed, func(d Departure) bool { return next.Omits(d.ID, d.Joined) && !r.Omits(d.ID, d.Joined) })
	if !omitsMore && slices.Equal(next.Listed, r.Listed) && len(next.Tombstones) == len(r.Tombstones) && len(next.Rotations) == len(r.Rotations) {
		return r, false
	}
	return next, true
}
