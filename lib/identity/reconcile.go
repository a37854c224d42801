package identity

import (
	"maps"
	"slices"
	"time"
)

const (
	// ownOverlap is the least overlap for the control plane's own tokens. Its
	// services read their token files again only once a minute.
	ownOverlap = 2 * time.Minute
	// reprieve is the time that a stricter policy leaves for a rotation: as much
	// as the shortest token-ttl does.
	reprieve = 30 * time.Minute
	// expiredKept is how long a person's expired token stays in the listing.
	expiredKept = 7 * 24 * time.Hour
)

// Reconcile moves every token one step on: it assigns users, issues what is
// missing, publishes what every unit serves, retires what has been replaced,
// and starts the rotations that are due. policyOf gives an application's policy.
func (d *Draft) Reconcile(policyOf func(application string) Policy) {
	d.setPolicies(policyOf)
	d.noteNodePools()
	d.assignUsers()
	d.settleLoans()
	all, prompt := d.servedBy()
	for _, h := range d.Holders {
		d.retire(h)
		d.publish(h, all, prompt)
		d.issueMissing(h)
	}
	d.Holders = slices.DeleteFunc(d.Holders, func(h *Holder) bool { return !h.Kind.Rotates() && len(h.Tokens) == 0 })
	d.rotateDue()
}

func (d *Draft) setPolicies(policyOf func(application string) Policy) {
	policies := map[string]Policy{}
	for _, h := range d.Holders {
		if _, done := policies[h.Application()]; !done && h.Kind.Pooled() {
			policies[h.Application()] = policyOf(h.Application())
		}
	}
	if maps.Equal(policies, d.Policies) {
		return
	}
	for _, h := range d.Holders {
		if next := policies[h.Application()]; next.Hard && next.TTL > 0 && next != d.Policies[h.Application()] {
			d.reprieve(h, next.TTL)
		}
	}
	d.Policies, d.changed = policies, true
}

// reprieve keeps a new hard TTL from ending tokens on the spot, which would
// lock out the whole pool. None gets longer than the old policy gave it.
func (d *Draft) reprieve(h *Holder, ttl time.Duration) {
	for i, t := range h.Tokens {
		until := d.now.Add(reprieve)
		if old := d.lifetime(h, t); old.expired(until) {
			until = old.Due
		}
		if until.After(t.Issued.Add(ttl)) {
			h.Tokens[i].Reprieve = until
		}
	}
}

func (d *Draft) issueMissing(h *Holder) {
	if h.Quarantined {
		return
	}
	for _, role := range h.roles() {
		if h.find(role, Active) == nil && h.find(role, Pending) == nil {
			d.keep(h, Token{Role: role, Value: d.mint(), State: Pending}, "the holder has no token for this role")
		}
	}
}

// publish makes pending tokens active once the control plane serves them, and
// the pool rules that go with them.
//
// A rotation waits for every unit, as a worker has no failover and a lagging
// unit still serves its old file. A holder with no working token has nothing
// to lose, and waits only for the units that keep up.
func (d *Draft) publish(h *Holder, all, prompt uint64) {
	for i := range h.Tokens {
		t := &h.Tokens[i]
		if t.State != Pending || d.withholds(h) {
			continue
		}
		needed, reason := max(t.Born, d.PoolsSince), "every control-plane unit accepts it"
		old := h.find(t.Role, Active)
		if all < needed {
			if prompt < needed || (old != nil && !d.lifetime(h, *old).expired(d.now)) {
				continue
			}
			reason = "every control-plane unit that is not lagging accepts it"
		}
		if old != nil {
			old.State, old.Since = Retiring, d.Generation
			d.retireSpares(h)
		}
		t.State, t.Since = Active, d.Generation
		d.record(Published, h, *t, reason)
	}
}

// retire drops the tokens that nobody can need any more.
func (d *Draft) retire(h *Holder) {
	if h.Kind.Expires() {
		d.drop(h, Retired, "it expired", func(t Token) bool { return d.lifetime(h, t).expired(d.now.Add(-expiredKept)) })
		return
	}
	d.drop(h, Retired, "it expired", func(t Token) bool { return t.State != Active && d.lifetime(h, t).expired(d.now) })

	overlap := d.Settings.Overlap
	if h.Kind == ControlPlane {
		overlap = max(overlap, ownOverlap)
	}
	d.drop(h, Retired, "its successor is in use", func(t Token) bool {
		return t.State == Retiring && !t.Seen.IsZero() && d.now.Sub(t.Seen) >= overlap
	})
}

// RetireUnused drops the replaced metrics tokens that are past their TTL and were
// never used. Where nothing scrapes, no successor will ever be seen in use.
func (d *Draft) RetireUnused(used func(id string) bool) {
	for _, h := range d.Holders {
		if h.Kind == Scraper {
			d.drop(h, Retired, "it was never used", func(t Token) bool {
				return t.State == Retiring && d.lifetime(h, t).over(d.now) && !used(t.ID())
			})
		}
	}
}

// startOverlaps starts the overlap of each retiring token whose successor was used. A
// unit takes all its tokens at once, so any that it got with the successor counts.
func (d *Draft) startOverlaps(seen map[string]time.Time) {
	if len(seen) == 0 {
		return
	}
	for _, h := range d.Holders {
		for i := range h.Tokens {
			old := &h.Tokens[i]
			for _, t := range h.Tokens {
				if at, used := seen[t.ID()]; used && succeeds(t, *old) {
					old.Seen, d.changed = d.now, true
					if at.Before(d.now) {
						old.Seen = at.UTC()
					}
				}
			}
		}
	}
}

// succeeds reports whether a use of t would be the first sign that the holder
// has let go of old.
func succeeds(t, old Token) bool {
	return old.State == Retiring && old.Seen.IsZero() && t.State == Active && t.Since >= old.Since
}

// AwaitedUses picks, from the first uses that a unit knows of, those that a
// rotation is waiting for.
func (l *Ledger) AwaitedUses(firstUse func(id string) (time.Time, bool)) map[string]time.Time {
	seen := map[string]time.Time{}
	for _, h := range l.Holders {
		for _, t := range h.Tokens {
			if !slices.ContainsFunc(h.Tokens, func(old Token) bool { return succeeds(t, old) }) {
				continue
			}
			if at, used := firstUse(t.ID()); used {
				seen[t.ID()] = at.UTC().Truncate(time.Second)
			}
		}
	}
	return seen
}
