package vaultkv_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/vaultkv"
	"github.com/muster-charm/muster/lib/vault"
	"github.com/muster-charm/muster/tests/pki"
)

var env = hooktool.Env{ModelUUID: "1234", Unit: "cp/2"}

func TestARequestIsTheStockCharms(t *testing.T) {
	assert.Equal(t, hooktool.Bag{
		"secret_backend": "charm-1234-cp", "unit_name": "1234-cp/2", "access_address": "10.0.0.5", "hostname": "Rack-A", "isolated": "false",
	}, vaultkv.NewRequest(env, nil, "10.0.0.5", "Rack-A").Bag())

	inherited := hooktool.Bag{"secret_backend": "charm-cp", "unit_name": "cp/2"}
	assert.Subset(t, vaultkv.NewRequest(env, inherited, "10.0.0.5", "Rack-A").Bag(), inherited)
}

func TestAnAnswerIsReadInParts(t *testing.T) {
	ca, err := pki.NewCA("vault")
	require.NoError(t, err)
	request := vaultkv.NewRequest(env, nil, "", "")
	for _, c := range []struct {
		bag  hooktool.Bag
		want vaultkv.Answer
	}{
		{hooktool.Bag{"vault_ca": "null"}, vaultkv.Answer{}},
		{hooktool.Bag{"1234-cp/2_role_id": `"r"`, "1234-cp/20_token": `"t"`}, vaultkv.Answer{}},
		{hooktool.Bag{"1234-cp/2_role_id": `"r"`, "1234-cp/2_token": `"t"`}, vaultkv.Answer{Grant: vault.Grant{RoleID: "r", Token: "t"}}},
		{
			hooktool.Bag{"vault_url": `"https://[fd00::1]:8200/"`, "vault_ca": `"` + base64.StdEncoding.EncodeToString(ca.Cert) + `"`},
			vaultkv.Answer{Server: vault.Server{URL: "https://[fd00::1]:8200", CA: ca.Cert}},
		},
	} {
		got, err := request.Parse(c.bag)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
}

func TestBadAnswersAreNamedAndNotQuoted(t *testing.T) {
	for fault, bag := range map[string]hooktool.Bag{
		"vault_url is not a JSON string": {"vault_url": "http://secret"},
		"vault_url is not a URL":         {"vault_url": `"http://user:secret@vault"`},
		"vault_ca is not the base64":     {"vault_ca": `"secret=="`},
		"up to 64 KiB":                   {"1234-cp/2_token": `"` + strings.Repeat("secret", 20000) + `"`},
		"characters that Vault never":    {"1234-cp/2_role_id": `"r"`, "1234-cp/2_token": `"secret\nHost: x"`},
	} {
		_, err := vaultkv.NewRequest(env, nil, "", "").Parse(bag)
		require.ErrorContains(t, err, fault)
		assert.NotContains(t, err.Error(), "secret")
	}
}
