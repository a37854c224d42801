package identity

import (
	"slices"
	"time"

	"github.com/juju/errors"
)

// Rotate starts a rotation for the units that the selector picks. It ends a
// quarantine only if it names that unit. A unit that is in a rotation already gets another
// after it, so it never holds more than two tokens for a role.
func (d *Draft) Rotate(s Selector, reason string) (Outcome, error) {
	holders, err := d.Select(s)
	members, picksMembers := d.markFor(s)
	if err != nil && !picksMembers {
		return Outcome{}, errors.Annotate(err, "cannot rotate")
	}
	if s.Unit != "" {
		d.release(s.Unit)
	}
	var out Outcome
	busy := d.unitsWith(Retiring)
	for _, h := range holders {
		if h.Quarantined {
			out.Quarantined = appendName(out.Quarantined, h.Name)
			continue
		}
		if busy[h.Name] && h.Kind.Rotates() {
			h.RotateAgain, d.changed = true, true
			out.Queued = appendName(out.Queued, h.Name)
		} else {
			d.rotate(h, h.roles(), reason)
		}
		out.count(h, len(h.roles()))
	}
	if picksMembers {
		d.rotateMembers(members, reason, &out)
	}
	return out, nil
}

// rotate issues a successor for each role. A pending token is one already:
// nobody has been given it yet.
func (d *Draft) rotate(h *Holder, roles []Role, reason string) {
	for _, role := range roles {
		if h.find(role, Pending) == nil {
			d.keep(h, Token{Role: role, Value: d.mint(), State: Pending}, reason)
		}
	}
	if h.RotateAgain {
		h.RotateAgain, d.changed = false, true
	}
}

// rotateDue starts the rotations that time, a move to secrets or an earlier
// request calls for. A change to a databag restarts all of a pool's kubelets, so a
// pool goes together, and so do a unit's tokens on both endpoints. A unit that is
// stuck in its last rotation neither starts one nor holds it up.
func (d *Draft) rotateDue() {
	busy := d.unitsWith(Pending, Retiring)
	atRest := func(h *Holder) bool { return h.Kind.Rotates() && !h.Quarantined && !busy[h.Name] }
	due, finishing := map[string]bool{}, map[string]bool{}
	for _, h := range d.Holders {
		switch {
		case atRest(h) && d.hasRoutine(h, func(t Token) bool { return d.halfSpent(h, t, d.now) }):
			due[h.Application()] = true
		case h.inOverlap():
			finishing[h.Application()] = true
		}
	}
	for _, h := range d.Holders {
		switch application := h.Application(); {
		case !atRest(h):
		case h.RotateAgain && (due[application] || !finishing[application]):
			d.rotate(h, h.roles(), "rotate-tokens")
		case due[application]:
			d.rotate(h, d.routineRoles(h), "half of its pool's token-ttl has passed")
		case h.Secret.Content != "" && d.WantsSecret(h) && d.hasRoutine(h, func(t Token) bool { return t.Exposed }):
			d.rotate(h, d.routineRoles(h), "its tokens were in a databag")
		}
	}
}

// unitsWith returns the units that have a token in one of the states, on any endpoint.
func (l *Ledger) unitsWith(states ...State) map[string]bool {
	units := map[string]bool{}
	for _, h := range l.Holders {
		if slices.ContainsFunc(states, h.has) {
			units[h.Name] = true
		}
	}
	return units
}

func (h *Holder) inOverlap() bool {
	return slices.ContainsFunc(h.Tokens, func(t Token) bool { return t.State == Retiring && !t.Seen.IsZero() })
}

// halfSpent reports whether a token has used half its TTL, which leaves the
// other half to ride out a Juju outage or a unit that is down. The stock
// charm's tokens are of unknown age, and count as spent once the takeover is over.
func (l *Ledger) halfSpent(h *Holder, t Token, now time.Time) bool {
	ttl := l.Policies[h.Application()].TTL
	return ttl > 0 && (t.Terms != nil && !l.Takeover.Open() || now.Sub(t.Issued) >= ttl/2)
}

// keeps reports whether a role is left out of the rotations that nobody asked
// for. To choose a hard expiry is to ask.
func (l *Ledger) keeps(h *Holder, role Role) bool {
	if !l.KeepClients || role != Client {
		return false
	}
	_, isNode := h.Node()
	policy := l.Policies[h.Application()]
	return isNode && (!policy.Hard || policy.TTL == 0)
}

func (l *Ledger) routineRoles(h *Holder) []Role {
	return slices.DeleteFunc(slices.Clone(h.roles()), func(role Role) bool { return l.keeps(h, role) })
}

// hasRoutine reports whether is holds for a token that the holder does not keep.
func (l *Ledger) hasRoutine(h *Holder, is func(Token) bool) bool {
	return slices.ContainsFunc(h.Tokens, func(t Token) bool { return is(t) && !l.keeps(h, t.Role) })
}

// SetKeepClients sets KeepClients.
func (d *Draft) SetKeepClients(keep bool) {
	if d.KeepClients != keep {
		d.KeepClients, d.changed = keep, true
	}
}

// KeptClients returns the applications with a client token that would have been
// rotated by now, but for KeepClients.
func (l *Ledger) KeptClients(now time.Time) []string {
	var applications []string
	for _, h := range l.Holders {
		if !l.keeps(h, Client) || h.find(Client, Pending) != nil {
			continue
		}
		if t := h.find(Client, Active); t != nil && (t.Exposed || l.halfSpent(h, *t, now)) {
			applications = appendName(applications, h.Application())
		}
	}
	return applications
}
