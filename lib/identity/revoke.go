package identity

import (
	"cmp"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/words"
)

// Selector picks holders by one of its fields.
type Selector struct {
	Unit, Application, TokenID string
	// Node is a unit's or a joined node's name. JoinedWith is the id of a join
	// token, and picks that and every node which joined with it.
	Node, JoinedWith string
	All              bool
}

// Single reports whether exactly one field is set.
func (s Selector) Single() bool {
	set := 0
	for _, isSet := range []bool{s.Unit != "", s.Application != "", s.TokenID != "", s.Node != "", s.JoinedWith != "", s.All} {
		if isSet {
			set++
		}
	}
	return set == 1
}

// Outcome is what a rotation or a revocation applies to.
type Outcome struct {
	Tokens  int
	Holders []string
	// Queued are the holders whose rotation waits for an earlier one.
	Queued []string
	// Quarantined are the units that a rotation passed over, as it did not name them.
	Quarantined []string
	// Spared are the ids of the tokens that a unit keeps, though it is now quarantined.
	Spared []string
	// Borrowers are the holders that also knew a shared token, which lives on.
	Borrowers []string
	// Members says that it applies to joined nodes too.
	Members bool
}

func (o *Outcome) count(h *Holder, tokens int) {
	if tokens > 0 {
		o.Tokens += tokens
		o.Holders = appendName(o.Holders, h.Name)
	}
}

// appendName lists a unit once, though it holds tokens on two relations.
func appendName(names []string, name string) []string {
	if n := len(names); n > 0 && names[n-1] == name {
		return names
	}
	return append(names, name)
}

// Revoke drops the tokens that the selector picks. Unless reissue is set,
// their holders get no new ones until a rotation names them. People never do.
func (d *Draft) Revoke(s Selector, reissue bool, reason string) (Outcome, error) {
	holders, err := d.Select(s)
	members, picksMembers := d.markFor(s)
	if err != nil && !picksMembers {
		return Outcome{}, errors.Annotate(err, "cannot revoke")
	}
	var out Outcome
	s.TokenID = cmp.Or(s.TokenID, s.JoinedWith)
	for _, h := range holders {
		if h.Borrows() && s.TokenID == "" && !s.All {
			out.Borrowers = appendName(out.Borrowers, h.Name)
		}
		out.count(h, d.drop(h, Revoked, reason, func(t Token) bool { return s.TokenID == "" || t.ID() == s.TokenID }))
		if s.TokenID == "" {
			h.RotateAgain = false // Whatever it gets next is new.
		}
		if !reissue && h.Invitation.Secret != "" {
			h.Invitation.Secret, d.changed = "", true
			d.drop(h, Revoked, reason, func(t Token) bool { return t.State == Pending })
		}
		if !reissue && h.Kind.Rotates() {
			d.setQuarantine(h.Name, true)
			if s.TokenID != "" {
				out.Spared = d.tokenIDsOf(h.Name)
			}
		}
	}
	if picksMembers {
		d.revokeMembers(members, reissue, reason, &out)
	}
	return out, nil
}

// RevokeForeign ends those of the tokens that the ledger has never known, and counts them.
func (d *Draft) RevokeForeign(tokens []Foreign) (count int) {
	index := d.Index()
	for _, f := range tokens {
		if index.Adoptable(f.Value) == nil {
			d.Revoked, d.changed = append(d.Revoked, f.Value.Hash()), true
			count++
		}
	}
	return count
}

// Select returns the holders that s selects, or an error with the valid choices.
func (l *Ledger) Select(s Selector) ([]*Holder, error) {
	var picked []*Holder
	var units, applications []string
	id := cmp.Or(s.TokenID, s.JoinedWith)
	for _, h := range l.Holders {
		isUnit := h.Kind.Pooled()
		if h.Kind.Departs() {
			units, applications = appendName(units, h.Name), appendName(applications, h.Application())
		}
		if s.All || isUnit && (h.Name == s.Unit || h.Application() == s.Application) ||
			s.Node != "" && strings.EqualFold(h.Assigned, NodeUserPrefix+s.Node) ||
			(s.TokenID != "" || h.Kind == Joiner) && slices.ContainsFunc(h.Tokens, func(t Token) bool { return t.ID() == id }) {
			picked = append(picked, h)
		}
	}
	switch {
	case len(picked) > 0 || s.All || slices.Contains(l.Barred, s.Unit) || slices.Contains(l.Joining.Pools, s.Application):
		return picked, nil
	case s.Unit != "":
		return nil, errors.Errorf("unknown unit %s: choose from %s", quote(s.Unit), words.List(units, words.InError))
	case s.Application != "":
		return nil, errors.Errorf("unknown application %s: choose from %s", quote(s.Application), words.List(append(applications, l.Joining.Pools...), words.InError))
	case s.Node != "":
		return nil, errors.Errorf("unknown node %s: no unit or joined node has that name; list-identities role=kubelet shows those that do", quote(s.Node))
	case strings.Contains(id, "_") || strings.Contains(id, "::"):
		return nil, errors.New("token-id holds what looks like a whole token, which Juju now keeps with this action: " +
			"get its id from `muster identify` and revoke that")
	case s.JoinedWith != "":
		return nil, errors.New("no join token has that id, and no node joined with it: list-identities shows the ids")
	}
	// The text is not repeated, in case it is a token.
	return nil, errors.New("no token has that id: list-identities shows the ids, and `muster identify` finds a token's")
}
