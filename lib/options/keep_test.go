package options_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/options"
)

func TestARefusedOptionKeepsItsLastValidValue(t *testing.T) {
	const abac = "authorization-policy-file=/etc/abac"
	before := changes{"token-delivery": "secrets", "allow-privileged": "false", "authorization-mode": "RBAC,ABAC", "api-extra-args": abac}
	kept := options.Kept(nil).Choose(configured(t, before), options.Faults).Kept

	choice := kept.Choose(configured(t, changes{
		"token-delivery": "secerts", "allow-privileged": "flase", "authorization-mode": "RBAC,ABAC", "token-ttl": "7d",
	}), options.Faults)

	before["token-ttl"] = "7d"
	assert.Equal(t, configured(t, before), choice.InForce)
	require.Len(t, choice.Refused, 3)
	for i, option := range []string{"token-delivery", "allow-privileged", "api-extra-args"} {
		assert.ErrorContains(t, choice.Refused[i], option+" keeps its last valid value")
	}
	assert.Equal(t, "7d", choice.Kept.Choose(configured(t, changes{"token-ttl": "7"}), options.Faults).InForce.TokenTTL)
}

func TestAnOptionThatWasNeverValidIsNotKept(t *testing.T) {
	typed := configured(t, changes{"token-ttl": "3Od", "labels": "=", "token-delivery": "secrets"})
	choice := options.Kept(nil).Choose(typed, options.Faults)

	assert.Equal(t, typed, choice.InForce)
	assert.Len(t, choice.Refused, 2)
	assert.NotContains(t, choice.Kept, "token-ttl")
	assert.NotContains(t, choice.Kept, "labels")
	assert.JSONEq(t, `"secrets"`, string(choice.Kept["token-delivery"]))
}

func TestEveryOptionThatCanBeRefusedKeepsItsValue(t *testing.T) {
	good := configured(t, nil)
	kept := options.Kept(nil).Choose(good, options.Faults).Kept
	var taken []string
	for name, value := range kept {
		if value[0] != '"' {
			continue // Juju checks the other types.
		}
		choice := kept.Choose(configured(t, changes{name: "-[ =!"}), options.Faults)
		if len(choice.Refused) == 0 {
			taken = append(taken, name)
			continue
		}
		assert.Equal(t, good, choice.InForce, name)
		assert.Equal(t, kept, choice.Kept, name)
	}
	assert.Equal(t, []string{"pools"}, taken, "only lib/pools checks an option elsewhere")
}
