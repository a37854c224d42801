package identity

import (
	"iter"
	"strings"
	"time"

	"muster/lib/token"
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
				if !yield(Record{Holder: h, Token: t, Subject: h.subject(t), Lifetime: l.lifetime(h, t)}) {
					return
				}
			}
		}
	}
}

// StateAt returns the token's state at a time.
func (r Record) StateAt(now time.Time) State {
	switch {
	case r.expired(now):
		return Expired
	case r.over(now):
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

// Credentials returns the active token of each of the unit's roles. It reports
// false while one is missing, or the unit waits for another name.
func (h *Holder) Credentials() (Credentials, bool) {
	roles := h.roles()
	if len(roles) == 0 || h.wantsAnother() {
		return Credentials{}, false
	}
	tokens := make(map[Role]token.Value, len(roles))
	ids := make([]string, len(roles))
	for i, role := range roles {
		t := h.find(role, Active)
		if t == nil {
			return Credentials{}, false
		}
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

// WantsSecret reports whether a unit's tokens travel in a Juju secret.
func (l *Ledger) WantsSecret(h *Holder) bool {
	if h.Kind != Requirer || h.Granted == "" || l.Settings.SecretsFrom == SchemaUnstated {
		return false
	}
	if h.Request.Fault != "" {
		return h.Secret.URI != "" // A garbled request must not move tokens into the open.
	}
	return h.Request.Schema >= l.Settings.SecretsFrom
}
