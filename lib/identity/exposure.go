package identity

import "slices"

// Exposure is a unit whose kube-control tokens others can read.
type Exposure struct {
	Unit, Application string
	// Why is a phrase that says who else can, and for what cause.
	Why string
}

// Exposures returns every such unit, in order.
func (l *Ledger) Exposures() []Exposure {
	var exposures []Exposure
	for _, h := range l.Holders {
		if why := l.exposure(h); why != "" {
			exposures = append(exposures, Exposure{Unit: h.Name, Application: h.Application(), Why: why})
		}
	}
	return exposures
}

func (l *Ledger) exposure(h *Holder) string {
	exposed := slices.DeleteFunc(slices.Clone(h.Tokens), func(t Token) bool { return !t.wasShared() })
	switch {
	case h.Kind != Requirer || len(h.Tokens) == 0:
		return ""
	case l.Settings.SecretsFrom == SchemaUnstated:
		return "in the databag, as token-delivery says"
	case h.inAnotherModel():
		return "in the databag, as the unit is in another model"
	case h.Request.Schema == SchemaUnstated && !l.WantsSecret(h):
		return "in the databag, as the charm cannot read a Juju secret"
	case len(exposed) == 1 && exposed[0].State == Active && l.keeps(h, exposed[0].Role):
		return "the client token was in the databag, and is kept for cilium's sake until rotate-tokens"
	case len(exposed) > 0 || !l.WantsSecret(h):
		return "in the databag until a rotation ends"
	}
	return ""
}

// wasShared reports whether other units may know a unit's token. They know all
// that the stock charm made.
func (t Token) wasShared() bool { return t.Exposed || t.Terms != nil }

// noteExposure marks the tokens that a unit was sent in a databag, at the moment
// when it moves to a secret.
func (d *Draft) noteExposure(h *Holder) {
	if h.Secret.Content != "" || !d.WantsSecret(h) {
		return
	}
	before := d.from.Holder(h.Key)
	if before == nil || d.from.WantsSecret(before) {
		return
	}
	for i, t := range h.Tokens {
		if slices.ContainsFunc(before.Tokens, func(old Token) bool { return old.Value == t.Value && old.State != Pending }) {
			h.Tokens[i].Exposed, d.changed = true, true
		}
	}
}

// InDatabag reports whether a unit's active tokens are to be in the databag. Those
// that have been there stay until their secret is ready.
func (l *Ledger) InDatabag(h *Holder) bool {
	private := func(t Token) bool { return t.State == Active && !t.Exposed }
	return !l.WantsSecret(h) || h.Secret.Content == "" && !slices.ContainsFunc(h.Tokens, private)
}

func (h *Holder) inAnotherModel() bool { return h.Consumed || IsRemote(h.Application()) }

// Consume notes that a unit is behind an offer which this model consumes.
func (d *Draft) Consume(h *Holder) { h.Consumed, d.changed = true, true }

// Claimed returns the unit whose entry h finds in place of one of its own, or nil.
// A unit looks its entry up by the user that it asks for, even when refused.
func (l *Ledger) Claimed(h *Holder) *Holder {
	if !h.wantsAnother() {
		return nil
	}
	for _, other := range l.Holders {
		if h.findsEntryOf(other) {
			return other
		}
	}
	return nil
}

func (h *Holder) findsEntryOf(other *Holder) bool {
	return h.Kind.Published() && other.Kind == h.Kind && other.Relation == h.Relation && other.Assigned == h.Request.User
}
