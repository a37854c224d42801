package identity

import (
	"maps"
	"slices"
	"time"
)

// reprieve is the time that a stricter policy leaves for a rotation: as much as
// the shortest token-ttl does.
const reprieve = 30 * time.Minute

// Reconcile moves every token one step on: it assigns users, issues what is
// missing, publishes what every unit serves, retires what has been replaced,
// and starts the rotations that are due. policyOf gives an application's policy.
func (d *Draft) Reconcile(policyOf func(application string) Policy) {
	d.setPolicies(policyOf)
	d.noteNodePools()
	d.assignUsers()
	d.settleLoans()
	all, prompt := d.servedBy()
	disuse := d.disuse()
	for _, h := range d.Holders {
		d.retire(h, disuse)
		if h.Kind == Joiner {
			d.renewJoinToken(h, prompt)
			continue
		}
		d.publish(h, all, prompt)
		d.issueMissing(h)
		d.noteExposure(h)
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
	for _, pool := range d.Joining.Pools {
		policies[pool] = policyOf(pool)
	}
	if maps.Equal(policies, d.Policies) {
		return
	}
	for _, h := range d.Holders {
		if next := policies[h.Application()]; h.Kind.Rotates() && next.enforced() && next != d.Policies[h.Application()] {
			d.reprieve(h, next.TTL)
		}
	}
	d.reprieveMembers(policies)
	d.Policies, d.changed = policies, true
}

// reprieve keeps a new hard TTL from ending tokens on the spot, which would
// lock out the whole pool. None gets longer than the old policy gave it.
func (d *Draft) reprieve(h *Holder, ttl time.Duration) {
	for i, t := range h.Tokens {
		until := d.now.Add(reprieve)
		if old := d.lifetime(h, t); old.Expired(until) {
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
			if prompt < needed || (old != nil && !d.lifetime(h, *old).Expired(d.now)) {
				continue
			}
			reason = "every control-plane unit that is not lagging accepts it"
		}
		if old != nil {
			d.replace(old)
			d.retireSpares(h)
		}
		t.State, t.Since = Active, d.Generation
		d.record(Published, h, *t, reason)
	}
}
