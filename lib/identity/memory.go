package identity

import (
	"slices"

	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/token"
)

// Memory is what a unit remembers, on its own disk, of the ledger that it last
// served. It is what keeps a restore of Juju's data from reviving a token.
type Memory struct {
	Lineage    string `json:"lineage"`
	Generation uint64 `json:"generation"`
	// Live are the ids of the tokens that the unit accepts.
	Live        []string     `json:"live"`
	Revoked     []token.Hash `json:"revoked,omitempty"`
	Quarantined []string     `json:"quarantined,omitempty"`
	Barred      []string     `json:"barred,omitempty"`
	// Joining has only the revocations of joined nodes.
	Joining Joining `json:"joining,omitzero"`
}

// Memory returns what a unit that serves l has to remember.
func (l *Ledger) Memory() Memory {
	m := Memory{Lineage: l.Lineage, Generation: l.Generation, Revoked: l.Revoked, Quarantined: l.Quarantined(), Barred: l.Barred}
	m.Joining = l.Joining.revocations()
	for _, h := range l.Holders {
		for _, t := range h.Tokens {
			m.Live = append(m.Live, t.ID())
		}
	}
	return m
}

// Dead returns the ids of the tokens in l that the unit has seen the end of:
// those old enough for it to know, which it does not accept, and those in ended.
func (m Memory) Dead(l *Ledger, ended ...string) []string {
	live, gone := sets.Of(m.Live), sets.Of(ended)
	var dead []string
	for _, h := range l.Holders {
		for _, t := range h.Tokens {
			if t.Born <= m.Generation && !live[t.ID()] || gone[t.ID()] {
				dead = append(dead, t.ID())
			}
		}
	}
	return dead
}

// Next returns what to remember once the unit serves l, which is the ledger that
// it opened less the dead tokens. A quarantine that it has missed stays.
func (m Memory) Next(l *Ledger, missed []string) Memory {
	next := l.Memory()
	next.Quarantined = slices.Compact(slices.Sorted(slices.Values(slices.Concat(next.Quarantined, missed))))
	if l.SealedBy == 0 {
		next.Barred = m.Barred
	}
	return next
}

// MissedQuarantines returns the quarantines that the unit remembers and l has
// lost: those of units that still hold a dead token in it, and those that an
// older leader has dropped.
func (m Memory) MissedQuarantines(l *Ledger, dead []string) []string {
	ids := sets.Of(dead)
	var missed []string
	if l.SealedBy == 0 {
		missed = slices.Clone(m.Barred)
	}
	for _, unit := range slices.Concat(m.Quarantined, m.Barred) {
		if slices.ContainsFunc(l.namesakes(unit), func(h *Holder) bool { return !h.Quarantined && h.holdsAny(ids) }) {
			missed = append(missed, unit)
		}
	}
	return missed
}

// Without returns the same generation of the ledger, less the tokens with the
// given ids, and remembering the given hashes as revoked too.
func (l *Ledger) Without(ids []string, revoked []token.Hash) *Ledger {
	if len(ids) == 0 && (len(revoked) == 0 || slices.Equal(revoked, l.Revoked)) {
		return l
	}
	c, gone := l.clone(), sets.Of(ids)
	known := make(map[token.Hash]bool, len(c.Revoked))
	for _, hash := range c.Revoked {
		known[hash] = true
	}
	remember := func(hash token.Hash) {
		if !known[hash] {
			known[hash], c.Revoked = true, append(c.Revoked, hash)
		}
	}
	for _, hash := range revoked {
		remember(hash)
	}
	for _, h := range c.Holders {
		h.Tokens = slices.DeleteFunc(h.Tokens, func(t Token) bool {
			if gone[t.ID()] && !t.Value.IsMuster() {
				remember(t.Value.Hash())
			}
			return gone[t.ID()]
		})
	}
	return c
}
