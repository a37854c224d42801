package identity

import (
	"slices"
	"time"
)

const (
	// ownOverlap is the least overlap for the control plane's own tokens. Its
	// services read their token files again only once a minute.
	ownOverlap = 2 * time.Minute
	// expiredKept is how long a person's expired token stays in the listing.
	expiredKept = 7 * 24 * time.Hour
	// idleAfter is how long a replaced token must lie unused to count as given
	// up. A service that runs makes a request every few minutes.
	idleAfter = 24 * time.Hour
)

// disuse counts, for each token id, the control-plane units that report it as
// never used, and as never or not lately used.
type disuse struct {
	units        int
	unused, idle map[string]int
}

func (d *Draft) disuse() disuse {
	units := d.ControlPlane()
	all := disuse{units: max(len(units), 1), unused: map[string]int{}, idle: map[string]int{}}
	if d.Takeover != (Takeover{}) {
		return all // The stock webhook notes no use.
	}
	for _, unit := range units {
		for _, id := range d.reports[unit].Unused {
			all.unused[id]++
			all.idle[id]++
		}
		for _, id := range d.reports[unit].Idle {
			all.idle[id]++
		}
	}
	return all
}

// retire drops the tokens that nobody can need any more. Each goes on evidence
// about itself or its own successor: a worker's services take up their new
// tokens one by one, and it can stop between any two.
func (d *Draft) retire(h *Holder, all disuse) {
	overlap := d.Settings.Overlap
	if h.Kind == ControlPlane {
		overlap = max(overlap, ownOverlap)
	}
	overlapped := func(t Token, since time.Time) bool { return t.State == Retiring && d.now.Sub(since) >= overlap }
	d.drop(h, Retired, "its successor is in use", func(t Token) bool { return !t.Seen.IsZero() && overlapped(t, t.Seen) })
	// A person fetches a successor by hand, so disuse of the old token proves nothing.
	if h.Kind.Expires() {
		d.drop(h, Retired, "it expired", func(t Token) bool { return d.lifetime(h, t).Expired(d.now.Add(-expiredKept)) })
		return
	}
	d.drop(h, Retired, "it expired", func(t Token) bool { return t.State != Active && d.lifetime(h, t).Expired(d.now) })
	// The stock charm's tokens may have been used before anyone kept count.
	d.drop(h, Retired, "it was never used", func(t Token) bool {
		return (t.Terms == nil || t.Taken) && overlapped(t, t.Replaced) && all.unused[t.ID()] == all.units
	})
	// Whatever used it has gone, so its successor may never be seen. A machine that
	// is only switched off has taken none of its new tokens, and keeps its place.
	d.drop(h, Retired, "it is no longer used", func(t Token) bool {
		return (t.Taken || h.Kind == Scraper) && overlapped(t, t.Replaced.Add(idleAfter)) && all.idle[t.ID()] == all.units
	})
}

// replace makes an active token a retiring one.
func (d *Draft) replace(t *Token) { t.State, t.Since, t.Replaced = Retiring, d.Generation, d.now }

// startOverlaps starts the overlap of each retiring token whose successor was used.
func (d *Draft) startOverlaps(seen map[string]time.Time) {
	if len(seen) == 0 {
		return
	}
	for _, h := range d.Holders {
		for i := range h.Tokens {
			old := &h.Tokens[i]
			for _, t := range h.Tokens {
				at, used := seen[t.ID()]
				if !used || !h.tellsOf(t, *old) {
					continue
				}
				old.Taken, d.changed = true, true
				if h.succeeds(t, *old) {
					old.Seen = slices.MinFunc([]time.Time{at.UTC(), d.now}, time.Time.Compare)
				}
			}
		}
	}
}

// tellsOf reports whether a use of t would be news about old. It is none for a
// join token, which another machine may be booting with.
func (h *Holder) tellsOf(t, old Token) bool {
	return h.Kind != Joiner && old.State == Retiring && old.Seen.IsZero() && t.State == Active && t.Since >= old.Since && (!old.Taken || h.succeeds(t, old))
}

// succeeds reports whether t takes the place of old. Any token takes that of one
// whose role the holder no longer has.
func (h *Holder) succeeds(t, old Token) bool {
	return t.Role == old.Role || !slices.Contains(h.roles(), old.Role)
}

// AwaitedUses picks, from the first uses that a unit knows of, those that a
// rotation is waiting for.
func (l *Ledger) AwaitedUses(firstUse func(id string) (time.Time, bool)) map[string]time.Time {
	seen := map[string]time.Time{}
	for _, h := range l.Holders {
		for _, t := range h.Tokens {
			if !slices.ContainsFunc(h.Tokens, func(old Token) bool { return h.tellsOf(t, old) }) {
				continue
			}
			if at, used := firstUse(t.ID()); used {
				seen[t.ID()] = at.UTC().Truncate(time.Second)
			}
		}
	}
	return seen
}

// Disused returns the Unused and the Idle of a unit's Report. lastUse gives the
// zero time for a token that the unit was never shown, and false if it cannot tell.
func (l *Ledger) Disused(now time.Time, lastUse func(id string) (time.Time, bool)) (unused, idle []string) {
	for _, h := range l.Holders {
		for _, t := range h.Tokens {
			if t.State != Retiring || !h.Kind.Rotates() {
				continue
			}
			switch last, known := lastUse(t.ID()); {
			case !known:
			case last.IsZero():
				unused = append(unused, t.ID())
			case now.Sub(last) >= idleAfter:
				idle = append(idle, t.ID())
			}
		}
	}
	// Units that borrow a shared token know it by one id.
	slices.Sort(unused)
	slices.Sort(idle)
	return slices.Compact(unused), slices.Compact(idle)
}
