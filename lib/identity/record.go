package identity

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/muster-charm/muster/lib/token"
)

// Record is one token with all that follows from its holder.
type Record struct {
	Holder *Holder
	Token
	Subject
	Lifetime
}

// Records yields every token that the control plane accepts or lists.
func (l *Ledger) Records() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for _, h := range l.Holders {
			for _, t := range h.Tokens {
				if t.Origin() != borrowed && !yield(Record{Holder: h, Token: t, Subject: h.subject(t), Lifetime: l.lifetime(h, t)}) {
					return
				}
			}
		}
	}
}

// StateAt returns the token's state at a time.
func (r Record) StateAt(now time.Time) State {
	switch {
	case r.Expired(now):
		return Expired
	case r.Over(now):
		return Overdue
	}
	return r.State
}

// Credentials are the tokens that a unit is to use.
type Credentials struct {
	Tokens map[Role]token.Value
	// Revision changes when any of the tokens does, and gives none away.
	Revision string
}

// Served reports whether the unit has the name that it asks for, and an active
// token for each of its roles.
func (h *Holder) Served() bool {
	roles := h.roles()
	return len(roles) > 0 && !h.wantsAnother() &&
		!slices.ContainsFunc(roles, func(role Role) bool { return h.find(role, Active) == nil })
}

// Credentials returns the unit's active tokens, and whether it is Served.
func (h *Holder) Credentials() (Credentials, bool) {
	if !h.Served() {
		return Credentials{}, false
	}
	roles := h.roles()
	tokens := make(map[Role]token.Value, len(roles))
	ids := make([]string, len(roles))
	for i, role := range roles {
		t := h.find(role, Active)
		tokens[role], ids[i] = t.Value.Value, t.ID()
	}
	return Credentials{Tokens: tokens, Revision: strings.Join(ids, "-")}, true
}

// OwnTokens returns the tokens for a control-plane unit's services. They talk
// to the unit's own API server, so a first token need not wait for the peers.
// It reports false while one is missing.
func (h *Holder) OwnTokens() (map[Role]token.Value, bool) {
	tokens := map[Role]token.Value{}
	for _, role := range h.roles() {
		t := h.find(role, Active)
		if t == nil {
			t = h.find(role, Pending)
		}
		if t == nil {
			return nil, false
		}
		tokens[role] = t.Value.Value
	}
	return tokens, len(tokens) > 0
}

// WantsSecret reports whether a unit's tokens travel in a Juju secret. None go so
// to another model: there Juju keeps a worker's label on a secret that is gone,
// and the worker could never read a second one.
func (l *Ledger) WantsSecret(h *Holder) bool {
	if h.Kind != Requirer || h.Assigned == "" || h.inAnotherModel() || l.Settings.SecretsFrom == SchemaUnstated {
		return false
	}
	if h.Request.Fault != "" {
		return h.Secret.URI != "" // A garbled request must not move tokens into the open.
	}
	// The stock charm's tokens stay where it put them, so a takeover restarts no
	// kubelet for the move. Their successors go in a secret.
	if t := h.find(Kubelet, Active); t != nil && t.Terms != nil && h.Secret.URI == "" && h.Request.Schema < SchemaSecrets {
		return false
	}
	return h.Request.Schema >= l.Settings.SecretsFrom
}
