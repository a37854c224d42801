package identity

import (
	"maps"
	"slices"
	"strings"

	"muster/lib/token"
)

// Holding is what a unit was given by the stock charm.
type Holding struct {
	Key Key
	// User is the name that the unit asked for, if it is known.
	User   string
	Tokens map[Role]token.Value
	Secret Secret
}

// Inherit adopts the tokens of a cluster that the stock charm has run.
//
// A node's token goes to the one unit that holds it. Any other that units hold
// is kept as shared, and they borrow it until they are rotated. A holding counts
// only for a unit that has asked (see Ask), and only for the roles it has no
// token for, so Inherit can be called again. For each token it returns nil, or
// why it was left out.
func (d *Draft) Inherit(tokens []Foreign, holdings []Holding) []error {
	holdings = slices.DeleteFunc(slices.Clone(holdings), func(held Holding) bool {
		h := d.Holder(held.Key)
		return h == nil || h.Suspended || h.Request.User != "" && h.Request.User != held.User && h.Kind != ControlPlane
	})
	holders := map[token.Value]int{}
	for _, held := range holdings {
		for _, value := range held.Tokens {
			holders[value]++
		}
	}

	screen, errs := d.Screen(), make([]error, len(tokens))
	own := map[token.Value]Terms{}
	for i, f := range tokens {
		if errs[i] = screen.Check(f.Value); errs[i] != nil {
			continue
		}
		screen.known[f.Value] = true
		terms := d.foreignTerms(f, inheritedOrigin(f.Subject, holders[f.Value]), "from the stock charm")
		if terms.Origin == Inherited {
			own[f.Value] = terms
		} else {
			_, errs[i] = d.give(Stored{f.Value}, terms)
		}
	}

	shared := d.lent()
	for _, held := range holdings {
		d.inheritHolding(d.Holder(held.Key), held, own, shared)
	}
	// Whatever found no place with its unit must go on working all the same.
	for i, f := range tokens {
		if terms, left := own[f.Value]; left {
			delete(own, f.Value)
			terms.Origin = Adopted
			_, errs[i] = d.give(Stored{f.Value}, terms)
		}
	}
	return errs
}

func inheritedOrigin(s Subject, holders int) Origin {
	ofNode := strings.HasPrefix(s.User, NodeUserPrefix) || strings.HasPrefix(s.User, MetricsUserPrefix)
	switch {
	case ofNode && holders == 0:
		return Orphaned
	case ofNode && holders == 1:
		return Inherited
	case holders > 0 || s.User == "admin":
		return Shared
	}
	return Adopted
}

func (d *Draft) inheritHolding(h *Holder, held Holding, own map[token.Value]Terms, shared map[token.Value]*Terms) {
	if h.Granted == "" && held.User != "" {
		h.Granted, d.changed = held.User, true
	}
	if h.Secret.URI == "" {
		d.Deliver(h, held.Secret)
	}
	for _, role := range slices.Sorted(maps.Keys(held.Tokens)) {
		value := held.Tokens[role]
		if h.find(role, Active) != nil || h.Kind != ControlPlane && !slices.Contains(h.roles(), role) {
			continue
		}
		t := Token{Role: role, Value: Stored{value}, State: Active}
		if terms, isOwn := own[value]; isOwn {
			delete(own, value)
			t.Terms = &terms
			d.keep(h, t, "inherited from the stock charm")
		} else if lender := shared[value]; lender != nil {
			t.Terms, t.Issued, t.Born = &Terms{ID: lender.ID, Origin: borrowed}, d.now, d.Generation
			h.Tokens, d.changed = append(h.Tokens, t), true
		}
	}
}

// lent returns the terms of the shared tokens.
func (l *Ledger) lent() map[token.Value]*Terms {
	shared := map[token.Value]*Terms{}
	for _, h := range l.Holders {
		for _, t := range h.Tokens {
			if t.Origin() == Shared {
				shared[t.Value.Value] = t.Terms
			}
		}
	}
	return shared
}

// settleLoans ends each loan of a token that is gone, and retires each shared
// token that no unit needs. An administrator's stays: people have it too.
func (d *Draft) settleLoans() {
	if !d.TookOver {
		return
	}
	shared, needed := d.lent(), map[token.Value]bool{}
	for _, h := range d.Holders {
		d.drop(h, Revoked, "", func(t Token) bool { return t.Origin() == borrowed && shared[t.Value.Value] == nil })
		for _, t := range h.Tokens {
			if t.Origin() == borrowed {
				needed[t.Value.Value] = true
			}
		}
	}
	for _, h := range d.Holders {
		d.drop(h, Retired, "no unit holds this shared token any more", func(t Token) bool {
			return t.Origin() == Shared && !needed[t.Value.Value] && !t.Terms.IsAdmin()
		})
	}
}

// IsAdmin reports whether the subject is the stock charm's administrator, or has its rights.
func (s Subject) IsAdmin() bool { return s.User == "admin" || slices.Contains(s.Groups, MastersGroup) }

// Borrows reports whether the unit still holds a shared token of the stock charm's.
func (h *Holder) Borrows() bool {
	return slices.ContainsFunc(h.Tokens, func(t Token) bool { return t.Origin() == borrowed })
}

func (d *Draft) foreignTerms(f Foreign, origin Origin, reason string) Terms {
	id, err := token.NewID(d.random)
	d.fail(err)
	return Terms{Subject: f.Subject, ID: id, Origin: origin, Expires: f.Expires, Reason: reason}
}
