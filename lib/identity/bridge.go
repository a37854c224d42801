package identity

import (
	"slices"

	"github.com/juju/errors"
)

// An API server accepts a service account's legacy token only while its Secret
// holds it. So that no request fails when the Secret is reissued, the ledger
// bridges the old token: it keeps it for a while, as it does a person's.

// Bridged tokens were replaced in a service account's Secret.
const Bridged Origin = "bridged"

// MaxBridges is the most tokens that are bridged at once.
const MaxBridges = 500

// Bridge keeps the token of a Secret working, or says why it cannot. It reports
// whether every unit accepts the token yet.
func (d *Draft) Bridge(f Foreign, secret string) (served bool, err error) {
	if h := d.Holder(Key{Person, f.User}); h != nil {
		if i := slices.IndexFunc(h.Tokens, func(t Token) bool { return t.Value.Value == f.Value }); i >= 0 {
			all, _ := d.servedBy()
			return all >= h.Tokens[i].Born, nil
		}
	}
	switch {
	case slices.Contains(d.Revoked, f.Value.Hash()):
		return false, ErrRevoked
	case d.bridges() >= MaxBridges:
		return false, errors.Errorf("the limit of %d old tokens is reached", MaxBridges)
	}
	_, err = d.give(Stored{f.Value}, d.foreignTerms(f, Bridged, secret))
	return false, err
}

func (l *Ledger) bridges() (count int) {
	for _, h := range l.Holders {
		for _, t := range h.Tokens {
			if t.Origin() == Bridged {
				count++
			}
		}
	}
	return count
}

// EndBridges ends the bridged tokens, but for those of the given Secrets.
func (d *Draft) EndBridges(reason string, except map[string]bool) {
	d.Holders = slices.DeleteFunc(d.Holders, func(h *Holder) bool {
		ends := func(t Token) bool { return t.Origin() == Bridged && !except[t.Terms.Reason] }
		return h.Kind == Person && d.drop(h, Retired, reason, ends) > 0 && len(h.Tokens) == 0
	})
}
