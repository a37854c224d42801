package options

import (
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/when"
)

// MinTTL is the shortest lifetime of a unit's token. A rotation starts at half
// of it and takes several hooks, which by default come five minutes apart.
const MinTTL = time.Hour

// Delivery says how tokens reach a related unit.
type Delivery string

// The values of token-delivery.
const (
	DeliveryAuto    Delivery = "auto"    // a secret if the unit names any schema
	DeliverySecrets Delivery = "secrets" // the same
	DeliveryDatabag Delivery = "databag" // never a secret
)

// Tokens holds the options that govern the life of tokens.
type Tokens struct {
	TTL      time.Duration // zero: never rotate by age
	Hard     bool          // refuse a token after its TTL
	Overlap  time.Duration
	Delivery Delivery
}

// ParseTokens checks the options that govern the life of tokens. Each one that
// is refused keeps its value in last, and adds a fault.
func ParseTokens(raw Raw, last Tokens) (Tokens, []*Error) {
	p, tokens := &parser{}, last
	update(p, &tokens.TTL, "token-ttl", raw.TokenTTL, ParseTTL)
	update(p, &tokens.Hard, "token-expiry", raw.TokenExpiry, ParseExpiry)
	update(p, &tokens.Overlap, "rotation-overlap", raw.RotationOverlap, when.ParseDuration)
	update(p, &tokens.Delivery, "token-delivery", raw.TokenDelivery, oneOf(DeliveryAuto, DeliverySecrets, DeliveryDatabag))
	return tokens, p.faults
}

func update[T any](p *parser, value *T, option, text string, parse func(string) (T, error)) {
	parsed, err := parse(text)
	if p.check(option, err); err == nil {
		*value = parsed
	}
}

// ParseTTL reads the lifetime of a unit's token: zero, or at least MinTTL.
func ParseTTL(text string) (time.Duration, error) {
	ttl, err := when.ParseDuration(text)
	if err != nil {
		return 0, err
	}
	if ttl != 0 && ttl < MinTTL {
		return 0, errors.Errorf("%s is too short for hooks to keep up with: the minimum is %s, and 0 turns rotation off",
			when.FormatDuration(ttl), when.FormatDuration(MinTTL))
	}
	return ttl, nil
}

// ParseExpiry reads "soft" or "hard".
func ParseExpiry(text string) (hard bool, err error) {
	expiry, err := oneOf("soft", "hard")(text)
	return expiry == "hard", err
}

// oneOf returns a parser that picks one of choices, without regard to case.
func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		i := slices.IndexFunc(choices, func(choice T) bool {
			return strings.EqualFold(string(choice), strings.TrimSpace(text))
		})
		if i >= 0 {
			return choices[i], nil
		}
		names := make([]string, len(choices))
		for i, choice := range choices {
			names[i] = string(choice)
		}
		last := len(names) - 1
		return "", errors.Errorf("%q is not a choice: use %s or %s", text, strings.Join(names[:last], ", "), names[last])
	}
}
