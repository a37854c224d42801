package ledger

import (
	"time"

	"github.com/muster-charm/muster/hooks/internal/model"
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

// checkOptions blocks every unit on an invalid option, though only the leader
// may have a use for it.
func checkOptions(u *reactive.Unit, raw options.Raw) error {
	_, faults := tokenSettings(raw, defaultSettings)
	for _, fault := range faults {
		u.Report(fault)
	}
	return nil
}

func takeOptions(u *reactive.Unit, d *Draft) error {
	raw, err := model.RawOptions(u)
	if err != nil {
		return err
	}
	settings, _ := tokenSettings(raw, d.Settings) // checkOptions reports the faults.
	d.Configure(settings)
	return nil
}

// defaultSettings hold for a cluster whose options have never been valid.
var defaultSettings = identity.Settings{
	Policy:      identity.Policy{TTL: 30 * 24 * time.Hour},
	Overlap:     10 * time.Minute,
	SecretsFrom: identity.SchemaSecrets,
}

var secretsFrom = map[options.Delivery]identity.Schema{
	options.DeliveryAuto:    identity.SchemaSecrets,
	options.DeliverySecrets: identity.SchemaStated,
	options.DeliveryDatabag: identity.SchemaUnstated,
}

// tokenSettings returns the settings that the options ask for. Where they are
// invalid it keeps the last good ones, and says why.
func tokenSettings(raw options.Raw, last identity.Settings) (settings identity.Settings, faults []error) {
	settings = last
	if tokens, err := options.ParseTokens(raw); err != nil {
		faults = append(faults, err)
	} else {
		settings.Policy = identity.Policy{TTL: tokens.TTL, Hard: tokens.Hard}
		settings.Overlap, settings.SecretsFrom = tokens.Overlap, secretsFrom[tokens.Delivery]
	}
	if _, err := pools.Parse(raw.Pools); err != nil {
		faults = append(faults, err)
	} else {
		settings.Pools = raw.Pools
	}
	return settings, faults
}

// policies returns each application's policy.
func policies(settings identity.Settings) func(application string) identity.Policy {
	// Only valid rules are stored. Should a later release refuse them, checkOptions says so.
	rules, _ := pools.Parse(settings.Pools)
	return func(application string) identity.Policy {
		policy, pool := settings.Policy, rules.For(application)
		policy.Narrow = pool.ClientRole != pools.DefaultClientRole
		if pool.TTL != nil {
			policy.TTL = *pool.TTL
		}
		if pool.Hard != nil {
			policy.Hard = *pool.Hard
		}
		return policy
	}
}
