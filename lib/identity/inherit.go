package identity

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/token"
)

// Holding is what a unit was given by the stock charm.
type Holding struct {
	Key Key
	// User is the name that the unit's own token is for, if it has one.
	User string
	// Tokens has the unit's own under Kubelet and Metrics. The stock charm gives
	// those of all other roles to every unit.
	Tokens map[Role]token.Value
	// SecretURI names the Juju secret that carries the tokens, if one does.
	SecretURI string
}

func (held Holding) own() []token.Value {
	return []token.Value{held.Tokens[Kubelet], held.Tokens[Metrics]}
}

var unitName = regexp.MustCompile(`^[a-z][-a-z0-9]*/\d+$`)

// Inherit adopts the tokens of a cluster that the stock charm has run. For each
// it returns nil, or why it was left out.
//
// A unit's own token goes to the one unit that holds it. Any other that units
// hold is kept as shared, and they borrow it until they are rotated.
//
// Inherit can be called again after a stock unit has led. A holding then counts
// only if the unit's own token is new. Otherwise a unit that was revoked or
// rotated since, or that only claims another's name, would be lent the admin token.
func (d *Draft) Inherit(tokens []Foreign, holdings []Holding) []error {
	index, errs := d.Index(), make([]error, len(tokens))
	fresh := map[token.Value]bool{}
	for i, f := range tokens {
		if errs[i] = index.Adoptable(f.Value); errs[i] == nil {
			index.known[f.Value], fresh[f.Value] = true, true
		}
	}
	holdings = slices.DeleteFunc(slices.Clone(holdings), func(held Holding) bool {
		h := d.Holder(held.Key)
		isNews := d.committed == 0 || slices.ContainsFunc(held.own(), func(value token.Value) bool { return fresh[value] })
		return !isNews || h == nil || h.Quarantined || h.Assigned != "" && h.Assigned != held.User
	})
	holders, owned := map[token.Value]int{}, map[token.Value]bool{}
	for _, held := range holdings {
		for _, value := range held.Tokens {
			holders[value]++
		}
		for _, value := range held.own() {
			owned[value] = true
		}
	}

	own := map[token.Value]Terms{}
	for i, f := range tokens {
		if errs[i] != nil {
			continue
		}
		terms := d.foreignTerms(f, inheritedOrigin(f.Subject, holders[f.Value], owned[f.Value]), "from the stock charm")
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
	return errs
}

func inheritedOrigin(s Subject, holders int, owned bool) Origin {
	switch {
	case holders == 1 && owned:
		return Inherited
	// Without the group, "admin" may be any program's login that happens to be in kube-system.
	case holders > 0 || s.User == "admin" && slices.Contains(s.Groups, MastersGroup):
		return Shared
	case s.OfUnit():
		return Orphaned
	}
	return Adopted
}

// OfUnit reports whether the user is one that the stock charm makes for one unit.
func (s Subject) OfUnit() bool {
	return strings.HasPrefix(s.User, NodeUserPrefix) || strings.HasPrefix(s.User, MetricsUserPrefix) ||
		s.User == sharedE2EUser || unitName.MatchString(s.User)
}

// inheritHolding makes a unit's tokens those that it was last given. Any that
// Muster gave it before retire, as the unit may not have heard of the change.
func (d *Draft) inheritHolding(h *Holder, held Holding, own map[token.Value]Terms, shared map[token.Value]*Terms) {
	if h.Assigned != held.User || h.Unadmitted {
		h.Assigned, h.Unadmitted, d.changed = held.User, false, true
	}
	if held.SecretURI != "" {
		d.Deliver(h, Secret{Label: h.Secret.Label, URI: held.SecretURI})
	}
	for _, role := range slices.Sorted(maps.Keys(held.Tokens)) {
		value, old := held.Tokens[role], h.find(role, Active)
		terms, isOwn := own[value]
		lender := shared[value]
		if !isOwn && lender == nil || old != nil && old.Value.Value == value {
			continue
		}
		if old != nil {
			d.replace(old)
		}
		t := Token{Role: role, Value: Stored{value}, State: Active, Since: d.Generation}
		if isOwn {
			t.Terms = &terms
			d.keep(h, t, "inherited from the stock charm")
		} else {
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

func (d *Draft) foreignTerms(f Foreign, origin Origin, reason string) Terms {
	id, err := token.NewID(d.random)
	d.fail(err)
	return Terms{Subject: f.Subject, ID: id, Origin: origin, Expires: f.Expires, Reason: reason}
}
