package identity

import "slices"

// Takeover says where the cluster stands between the stock charm and Muster.
// The zero value is a cluster that Muster alone runs.
type Takeover struct {
	// Since is the generation that began a takeover which has yet to end. A unit
	// that has not served it may still run the stock charm, and mint tokens.
	Since uint64 `json:"since,omitempty"`
	// FromFile says that the stock charm is too old to keep tokens in Secrets.
	FromFile bool `json:"from-file,omitempty"`
	// Leaving is the generation that began to prepare for going back.
	Leaving uint64 `json:"leaving,omitempty"`
}

// Open reports whether a takeover has begun and not ended.
func (t Takeover) Open() bool { return t.Since != 0 }

// HonoursSecrets reports whether a stock unit may hand out a token Secret that
// the ledger has yet to hear of.
func (t Takeover) HonoursSecrets() bool { return t.Open() && !t.FromFile || t.Leaving != 0 }

// BeginTakeover notes that the stock charm has run the cluster, for the first
// time or again.
func (d *Draft) BeginTakeover(fromFile bool) {
	d.Takeover, d.TookOver, d.changed = Takeover{Since: d.Generation, FromFile: fromFile}, true, true
}

// EndTakeover notes that every API server asks Muster's webhook, and that the
// stock charm's last token has been inherited.
func (d *Draft) EndTakeover() { d.Takeover, d.changed = Takeover{}, true }

// Leave starts or cancels the preparations for going back to the stock charm.
func (d *Draft) Leave(leave bool) {
	switch leaving := d.Takeover.Leaving != 0; {
	case leave && !leaving:
		d.Takeover.Leaving, d.changed = d.Generation, true
	case !leave && leaving:
		d.Takeover.Leaving, d.changed = 0, true
	}
}

// DropExpired removes the tokens that are refused for their age, which the
// stock webhook would accept. It returns how many.
func (d *Draft) DropExpired() int {
	dropped := 0
	for _, h := range d.Holders {
		dropped += d.drop(h, Retired, "it expired", func(t Token) bool { return d.lifetime(h, t).Expired(d.now) })
	}
	return dropped
}

// DropExpiring revokes the people's tokens that have an end, which the stock
// webhook would ignore. It returns their ids.
func (d *Draft) DropExpiring() []string {
	before := len(d.dropped)
	for _, h := range d.Holders {
		if h.Kind.Expires() {
			d.drop(h, Revoked, "prepare-rollback", func(t Token) bool { return !t.Terms.Expires.IsZero() })
		}
	}
	return d.dropped[before:]
}

// Redeliver has every Juju secret written again, as a stock leader may have
// put other tokens in it.
func (d *Draft) Redeliver() {
	for _, h := range d.Holders {
		d.Deliver(h, Secret{Label: h.Secret.Label, URI: h.Secret.URI})
	}
}

// settleLoans ends each loan of a token that is gone, and retires each shared
// token that no unit needs. An administrator's stays: people have it too.
func (d *Draft) settleLoans() {
	if !d.TookOver {
		return
	}
	shared, needed := d.lent(), map[Stored]bool{}
	for _, h := range d.Holders {
		d.drop(h, Revoked, "", func(t Token) bool { return t.Origin() == borrowed && shared[t.Value.Value] == nil })
		for _, t := range h.Tokens {
			if t.Origin() == borrowed {
				needed[t.Value] = true
			}
		}
	}
	if d.Takeover.Open() {
		return // A stock unit's services can need one that no holding shows.
	}
	for _, h := range d.Holders {
		d.drop(h, Retired, "no unit holds this shared token any more", func(t Token) bool {
			return t.Origin() == Shared && !needed[t.Value] && !t.Terms.IsAdmin()
		})
	}
}

// retireSpares lets a rotation end the tokens that have no successor, such as
// the kubelet token that the stock charm gives a unit that is no node.
func (d *Draft) retireSpares(h *Holder) {
	for i := range h.Tokens {
		if t := &h.Tokens[i]; t.State == Active && !slices.Contains(h.roles(), t.Role) {
			d.replace(t)
		}
	}
}

// IsAdmin reports whether the subject is the stock charm's administrator, or has its rights.
func (s Subject) IsAdmin() bool { return s.User == "admin" || slices.Contains(s.Groups, MastersGroup) }

// Borrows reports whether the unit still holds a shared token of the stock charm's.
func (h *Holder) Borrows() bool {
	return slices.ContainsFunc(h.Tokens, func(t Token) bool { return t.Origin() == borrowed })
}
