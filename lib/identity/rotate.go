package identity

import (
	"slices"

	"github.com/juju/errors"
)

// Rotate starts a rotation for the units that the selector picks. It ends a
// quarantine only if it names that unit. A unit that is in a rotation already gets another
// after it, so it never holds more than two tokens for a role.
func (d *Draft) Rotate(s Selector) (Outcome, error) {
	holders, err := d.Select(s)
	if err != nil {
		return Outcome{}, errors.Annotate(err, "cannot rotate")
	}
	if s.Unit != "" {
		d.release(s.Unit)
	}
	var out Outcome
	for _, h := range holders {
		if h.Quarantined {
			out.Quarantined = appendName(out.Quarantined, h.Name)
			continue
		}
		if h.has(Retiring) {
			h.RotateAgain, d.changed = true, true
			out.Queued = appendName(out.Queued, h.Name)
		} else {
			d.rotate(h, "rotate-tokens")
		}
		out.count(h, len(h.roles()))
	}
	return out, nil
}

// rotate issues a successor for each role. A pending token is one already:
// nobody has been given it yet.
func (d *Draft) rotate(h *Holder, reason string) {
	for _, role := range h.roles() {
		if h.find(role, Pending) == nil {
			d.keep(h, Token{Role: role, Value: d.mint(), State: Pending}, reason)
		}
	}
	if h.RotateAgain {
		h.RotateAgain, d.changed = false, true
	}
}

// rotateDue starts the rotations that time or an earlier request calls for.
// Each publication restarts all of a pool's kubelets, so a pool goes together.
// A unit that is stuck in its last rotation neither starts one nor holds it up.
func (d *Draft) rotateDue() {
	due, finishing := map[string]bool{}, map[string]bool{}
	for _, h := range d.Holders {
		switch {
		case h.atRest() && d.halfSpent(h):
			due[h.Application()] = true
		case h.inOverlap():
			finishing[h.Application()] = true
		}
	}
	for _, h := range d.Holders {
		switch application := h.Application(); {
		case !h.atRest():
		case due[application]:
			d.rotate(h, "half of its pool's token-ttl has passed")
		case h.RotateAgain && !finishing[application]:
			d.rotate(h, "rotate-tokens")
		}
	}
}

func (h *Holder) atRest() bool {
	return h.Kind.Rotates() && !h.Quarantined && !h.has(Pending) && !h.has(Retiring)
}

func (h *Holder) inOverlap() bool {
	return slices.ContainsFunc(h.Tokens, func(t Token) bool { return t.State == Retiring && !t.Seen.IsZero() })
}

// halfSpent reports whether a token has used half its TTL, which leaves the
// other half to ride out a Juju outage or a unit that is down. The stock
// charm's tokens are of unknown age, and count as spent once the takeover is over.
func (d *Draft) halfSpent(h *Holder) bool {
	ttl := d.Policies[h.Application()].TTL
	return ttl > 0 && slices.ContainsFunc(h.Tokens, func(t Token) bool {
		return t.Terms != nil && !d.Takeover.Open() || d.now.Sub(t.Issued) >= ttl/2
	})
}
