package ledger

import (
	"encoding/json"
	"maps"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/reactive"
)

// PoolRules are the last valid rules, the same on every unit.
func PoolRules(u *reactive.Unit) (pools.Rules, error) {
	l, err := Current(u)
	if err != nil {
		return nil, err
	}
	return pools.Parse(l.Settings.Pools)
}

// checkOptions blocks every unit on a refused option, though only the leader
// may have a use for it.
func checkOptions(u *reactive.Unit, choice options.Choice) error {
	for _, refusal := range choice.Refused {
		u.Report(reactive.Blocked("%w", refusal))
	}
	return nil
}

// keepOptions shares the last valid values, for every unit that there is or will be.
// One that holds a token stays out of the databag.
func keepOptions(u *reactive.Unit, peers hooktool.RelationID, choice options.Choice) error {
	kept := maps.Clone(choice.Kept)
	maps.DeleteFunc(kept, func(_ string, value json.RawMessage) bool { return HideTokens(u, string(value)) != string(value) })
	text, err := json.Marshal(kept)
	if err != nil {
		return errors.Annotate(err, "cannot encode the options")
	}
	_, err = u.Juju.UpdateAppBag(peers, hooktool.Bag{model.KeptOptionsKey: string(text)})
	return err
}

func takeOptions(u *reactive.Unit, d *Draft) error {
	raw, err := model.RawOptions(u)
	if err == nil {
		d.Configure(tokenSettings(raw, d.Settings))
	}
	return err
}

// defaultSettings hold for a cluster whose options have never been valid.
var defaultSettings = identity.Settings{
	Policy:      identity.Policy{TTL: 30 * 24 * time.Hour},
	Overlap:     10 * time.Minute,
	SecretsFrom: identity.SchemaStated,
	NoDelivery:  true,
}

var secretsFrom = map[options.Delivery]identity.Schema{
	options.DeliveryAuto:    identity.SchemaStated,
	options.DeliverySecrets: identity.SchemaStated,
	options.DeliveryDatabag: identity.SchemaUnstated,
}

// tokenSettings returns the settings that the options in force ask for. An
// invalid one changes nothing.
func tokenSettings(raw options.Raw, last identity.Settings) identity.Settings {
	tokens, _ := options.ParseTokens(raw, options.Tokens{TTL: last.TTL, Hard: last.Hard, Overlap: last.Overlap})
	settings := last
	settings.TTL, settings.Hard, settings.Overlap = tokens.TTL, tokens.Hard, tokens.Overlap
	if tokens.Delivery != "" {
		settings.SecretsFrom = secretsFrom[tokens.Delivery]
	}
	if _, err := pools.Parse(raw.Pools); err == nil {
		settings.Pools = raw.Pools
		_, badExpiry := options.ParseExpiry(raw.TokenExpiry)
		settings.NoDelivery = last.NoDelivery && (tokens.Delivery == "" || badExpiry != nil)
	}
	return settings
}

// PolicyOf returns the policy that an application or pool has, or would have.
func (d *Draft) PolicyOf(application string) identity.Policy {
	return policies(d.Settings)(application)
}

// policies returns each application's policy.
func policies(settings identity.Settings) func(application string) identity.Policy {
	// Only valid rules are stored. Should a later release refuse them, checkOptions says so.
	rules, _ := pools.Parse(settings.Pools)
	return func(application string) identity.Policy {
		policy, pool := settings.Policy, rules.For(application)
		policy.Narrow = pool.ClientRole != pools.AdminRole
		if pool.TTL != nil {
			policy.TTL = *pool.TTL
		}
		if pool.Hard != nil {
			policy.Hard = *pool.Hard
		}
		return policy
	}
}
