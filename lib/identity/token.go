package identity

import (
	"slices"
	"time"

	"github.com/muster-charm/muster/lib/token"
)

// State is where a token stands in its life.
type State string

// The ledger stores the first three states. The last two come with time.
const (
	// Pending tokens are on their way to every control-plane unit.
	Pending State = "pending"
	// Active tokens have been given to their holder.
	Active State = "active"
	// Retiring tokens work until their successor has been seen in use.
	Retiring State = "retiring"
	// Overdue tokens are past a TTL that is not enforced.
	Overdue State = "overdue"
	// Expired tokens are refused.
	Expired State = "expired"
)

// States lists every state.
var States = []State{Pending, Active, Retiring, Overdue, Expired}

// Token is one bearer token of one holder.
type Token struct {
	Role   Role      `json:"role"`
	Value  Stored    `json:"value"`
	State  State     `json:"state"`
	Issued time.Time `json:"issued"`
	// Born is the generation that added the token.
	Born uint64 `json:"born"`
	// Since is the generation that last made it active or retiring.
	Since uint64 `json:"since,omitempty"`
	// Seen is when the successor of a retiring token was first used.
	Seen time.Time `json:"seen,omitzero"`
	// Replaced is when it began to retire. Taken says that its holder has since
	// used one of the new tokens, if not this one's successor.
	Replaced time.Time `json:"replaced,omitzero"`
	Taken    bool      `json:"taken,omitempty"`
	// Exposed says that it was in a databag before its holder moved to a secret.
	Exposed bool `json:"exposed,omitempty"`
	// Reprieve is the earliest time at which the token is refused, if a
	// stricter policy would have ended it before it could be rotated.
	Reprieve time.Time `json:"reprieve,omitzero"`
	// Terms are set on a person's token and on an adopted one. Any other takes
	// its user and its lifetime from its holder.
	Terms *Terms `json:"terms,omitempty"`
}

// Terms are what is fixed for the life of a token. They are never changed.
type Terms struct {
	Subject
	// ID stands in for the id that an adopted token does not carry.
	ID      string    `json:"id,omitempty"`
	Origin  Origin    `json:"origin"`
	Expires time.Time `json:"expires,omitzero"`
	Reason  string    `json:"reason,omitempty"`
}

// Origin is how a token with Terms came into the ledger.
type Origin string

// The origins of tokens.
const (
	// Created tokens were made by user-create or create-join-token.
	Created Origin = "created"
	// Kubeconfig tokens were made by get-kubeconfig.
	Kubeconfig Origin = "kubeconfig"
	// Rotated tokens were made by rotate-tokens, to replace a person's.
	Rotated Origin = "rotated"
	// Claimed tokens were made by a joined node, for itself.
	Claimed Origin = "claimed"
	// Adopted tokens were made by someone else.
	Adopted Origin = "adopted"
	// Inherited tokens were given to one unit by the stock charm.
	Inherited Origin = "inherited"
	// Shared tokens were given to many units by the stock charm.
	Shared Origin = "shared"
	// Orphaned tokens were given by the stock charm to a unit that has left.
	Orphaned Origin = "orphaned"
	// borrowed marks a unit's copy of a shared token, which has no life of its own.
	borrowed Origin = "borrowed"
)

// Stored is a token that shows itself when it is encoded, as the ledger needs.
// It still masks itself when it is printed.
type Stored struct{ token.Value }

// MarshalText returns the token's text.
func (s Stored) MarshalText() ([]byte, error) { return []byte(s.Reveal()), nil }

// UnmarshalText sets the token's text.
func (s *Stored) UnmarshalText(text []byte) error {
	s.Value = token.Value(text)
	return nil
}

// ID returns the token's public id.
func (t Token) ID() string {
	if t.Terms != nil && t.Terms.ID != "" {
		return t.Terms.ID
	}
	return t.Value.ID()
}

// Origin returns how the token came into the ledger, and "" for one that was
// minted for a unit.
func (t Token) Origin() Origin {
	if t.Terms == nil {
		return ""
	}
	return t.Terms.Origin
}

// find returns the holder's token of a role in a state, or nil.
func (h *Holder) find(role Role, state State) *Token {
	for i := range h.Tokens {
		if t := &h.Tokens[i]; t.Role == role && t.State == state {
			return t
		}
	}
	return nil
}

func (h *Holder) has(state State) bool {
	return slices.ContainsFunc(h.Tokens, func(t Token) bool { return t.State == state })
}

// Lifetime says when a token's time is up. The zero value is never.
type Lifetime struct {
	Due      time.Time
	Enforced bool
}

// Expires returns the time from which the token is refused, or the zero time.
func (life Lifetime) Expires() time.Time {
	if life.Enforced {
		return life.Due
	}
	return time.Time{}
}

// Over reports whether the token's time is up, enforced or not.
func (life Lifetime) Over(now time.Time) bool {
	return !life.Due.IsZero() && !now.Before(life.Due)
}

// Expired reports whether the token is refused for its age.
func (life Lifetime) Expired(now time.Time) bool { return life.Enforced && life.Over(now) }

func (l *Ledger) lifetime(h *Holder, t Token) Lifetime {
	if h.Kind.Expires() {
		return Lifetime{Due: t.Terms.Expires, Enforced: true}
	}
	return l.Policies[h.Application()].Lifetime(t.Issued, t.Reprieve)
}

// Lifetime returns that of a pool's token, which is not refused before reprieve.
func (p Policy) Lifetime(issued, reprieve time.Time) Lifetime {
	if p.TTL == 0 {
		return Lifetime{}
	}
	due := issued.Add(p.TTL)
	if p.Hard && reprieve.After(due) {
		due = reprieve
	}
	return Lifetime{Due: due, Enforced: p.Hard}
}
