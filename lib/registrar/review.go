package registrar

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/token"
)

// State is how a member's token stands, in the words of the metrics.
type State string

// The states of a member's token.
const (
	Unknown  State = ""
	Active   State = "active"
	Retiring State = "retiring"
	Overdue  State = "overdue"
	Expired  State = "expired"
	Revoked  State = "revoked"
)

// Works reports whether a token in this state is accepted.
func (s State) Works() bool { return s == Active || s == Retiring || s == Overdue }

// Standing is what the registrar knows of a member's token.
type Standing struct {
	identity.Subject
	State State
	Role  identity.Role
	// JoinToken is the id of the token that the member joined its Pool with.
	Pool, JoinToken string
	// Expires is zero unless it is enforced.
	Issued, Expires time.Time
}

// Review returns who holds a token, and how it stands.
func (r *Registrar) Review(tok token.Value) Standing {
	digest := claim.Digest{ID: tok.ID(), Hash: tok.Hash()}
	r.mu.RLock()
	m := r.book.tokens[digest.Hash]
	r.mu.RUnlock()
	if m == nil {
		return Standing{}
	}
	i := slices.IndexFunc(m.Pairs, func(p claim.Pair) bool { return digest == p.Kubelet || digest == p.Proxy })
	if i < 0 {
		return Standing{}
	}
	pair := m.Pairs[i]
	s := Standing{State: Revoked, Role: identity.Proxy, Pool: m.Pool, JoinToken: m.JoinToken, Issued: pair.Issued}
	if digest == pair.Kubelet {
		s.Role = identity.Kubelet
	}
	s.Subject = identity.MemberSubject(*m, s.Role)
	if v, ok := r.view(); ok && !v.ends(m) && !v.revoked(digest.ID) {
		life := v.lifeIn(m.Pool)
		s.State, s.Expires = v.stateOf(pair, life), life.of(pair).Expires()
	}
	return s
}

// Departed returns the members that have left, for as long as they are remembered.
func (r *Registrar) Departed() []claim.Departure {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Values(r.book.departed))
}

func (v view) stateOf(pair claim.Pair, l life) State {
	switch lifetime := l.of(pair); {
	case pair.Over(v.now):
		return Revoked
	case lifetime.Expired(v.now):
		return Expired
	case !pair.Ends.IsZero():
		return Retiring
	case lifetime.Over(v.now):
		return Overdue
	}
	return Active
}

// EachToken tells of every member's token that has not been ended.
func (r *Registrar) EachToken(tell func(id, pool string, state State, issued time.Time)) {
	v, ok := r.view()
	if !ok {
		return
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	lifeIn := perPool(v.lifeIn)
	for _, m := range r.book.members {
		for _, pair := range m.Pairs {
			if state := v.stateOf(pair, lifeIn(m.Pool)); state != Revoked && !v.ends(m) {
				tell(pair.Kubelet.ID, m.Pool, state, pair.Issued)
				tell(pair.Proxy.ID, m.Pool, state, pair.Issued)
			}
		}
	}
}

// perPool spares a pass over the members from applying the rules to each.
func perPool[T any](work func(pool string) T) func(string) T {
	known := map[string]T{}
	return func(pool string) T {
		if _, ok := known[pool]; !ok {
			known[pool] = work(pool)
		}
		return known[pool]
	}
}
