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
	case h.Consumed:
		return "in the databag, as Juju shares no secret with an offer that this model consumes"
	case h.Request.Schema == SchemaUnstated && !l.WantsSecret(h):
		return "in the databag, as the charm cannot read a Juju secret"
	case IsRemote(h.Application()):
		return "shared with the whole application, as Juju grants no secret to one unit in another model"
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

// keeps reports whether a role is left out of the rotations that nobody asked for.
func (l *Ledger) keeps(h *Holder, role Role) bool {
	_, isNode := h.Node()
	policy := l.Policies[h.Application()]
	return l.KeepClients && role == Client && isNode && (!policy.Hard || policy.TTL == 0)
}
