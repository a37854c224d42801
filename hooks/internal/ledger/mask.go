package ledger

import (
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/token"
)

const maxReason = 200

// mask knows every token of the ledger. If Juju's cannot be had, the copy on disk will do.
var mask = reactive.Fact(func(u *reactive.Unit) (token.Mask, error) {
	o, err := Open(u)
	l := o.Ledger
	if err != nil {
		own := OwnCopy.Get(u.Host)
		if l, err = identity.Open(own.Sealed, own.Key); err != nil {
			l = &identity.Ledger{}
		}
	}
	return token.NewMask(l.Values()), nil
})

func maskOf(u *reactive.Unit) token.Mask {
	m, _ := mask(u) // It has a value whatever fails.
	return m
}

// HideTokens takes the ledger's tokens out of text that is about to leave the hook.
func HideTokens(u *reactive.Unit, text string) string { return maskOf(u).Hide(text) }

// RefuseTokens fails an action that was given a token, before that can reach
// the ledger or the audit trail. A unit's name is no token, whatever was adopted.
func RefuseTokens(u *reactive.Unit, l *identity.Ledger) error {
	var params map[string]any
	if err := u.Juju.ActionParams(&params); err != nil {
		return err
	}
	for _, name := range sets.Sorted(params) {
		text, _ := params[name].(string)
		if maskOf(u).HideTyped(text) != text && !l.Names(text) {
			return errors.Errorf("%s holds what looks like a whole token, which Juju now keeps with this action: "+
				"get its id from `muster identify` and revoke that", name)
		}
	}
	return nil
}

// CheckReason keeps the audit trail short, and Muster's tokens out of it.
func CheckReason(reason string) error {
	if strings.Contains(reason, "muster_") {
		return errors.New("reason seems to hold a token; name the token by its id")
	}
	return checkReasonLength(reason)
}

func checkReasonLength(reason string) error {
	if len(reason) > maxReason {
		return errors.Errorf("reason is over the limit of %d bytes; shorten it", maxReason)
	}
	return nil
}
