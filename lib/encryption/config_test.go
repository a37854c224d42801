package encryption_test

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/keyring"
)

var (
	vaultSecret = bytes.Repeat([]byte("v"), 32)
	vault       = encryption.Outside{Related: true, Secret: vaultSecret, Path: "/run/keys.yaml"}
	key1        = "{aescbc: {keys: [{name: key1, secret: " + base64.StdEncoding.EncodeToString(vaultSecret) + "}]}}"
	old, fresh  = musterKey("old"), musterKey("fresh")
)

const (
	identity = "{identity: {}}"
	kms      = "{kms: {apiVersion: v2, name: hsm, endpoint: 'unix:///run/hsm.sock', timeout: 3s}}"
)

func musterKey(id string) encryption.Key {
	return encryption.MusterKey(keyring.Key{ID: id, Secret: bytes.Repeat([]byte(id[:1]), 32)})
}

// parse takes pairs of resources and providers.
func parse(t *testing.T, pairs ...string) encryption.Config {
	t.Helper()
	text := "kind: EncryptionConfig\napiVersion: v1\nresources:\n"
	for i := 0; i < len(pairs); i += 2 {
		text += "- {resources: [" + pairs[i] + "], providers: [" + pairs[i+1] + "]}\n"
	}
	c, err := encryption.Parse([]byte(text))
	require.NoError(t, err)
	return c
}

func titles(keys []encryption.Ref) (names []string) {
	for _, key := range keys {
		words := strings.Fields(key.Title())
		names = append(names, words[len(words)-1])
	}
	return names
}

func TestParseFindsTheKeysOfSecrets(t *testing.T) {
	for name, c := range map[string]struct {
		rules, reads []string
		others       int
		plain        bool
	}{
		"the stock charm's":       {[]string{"secrets", key1 + "," + identity}, []string{"key1", "identity"}, 0, true},
		"two rules add up":        {[]string{"secrets", identity, "secrets", key1}, []string{"identity", "key1"}, 0, true},
		"a KMS":                   {[]string{"secrets", kms}, []string{"hsm"}, 0, false},
		"the core group":          {[]string{"'*.'", key1}, []string{"key1"}, 1, false},
		"a name before a pattern": {[]string{"secrets", identity, "'*.*'", key1}, []string{"identity"}, 1, false},
		"only another resource":   {[]string{"configmaps, '*.apps'", key1}, []string{"identity"}, 2, false},
	} {
		config := parse(t, c.rules...)
		h := config.Holding()
		assert.Equal(t, c.reads, titles(h.Reads), name)
		assert.Equal(t, h.Reads[0], h.Writes, name)
		assert.Len(t, h.Others, c.others, name)
		assert.Equal(t, c.plain, config.Plain(), name)
	}
	for _, text := range []string{
		"", "hunter2", "resources: [{resources: [secrets]}]", "resources: [{resources: [secrets], providers: [{aescbc: hunter2}]}]",
		"resources: [{resources: [secrets], providers: [{aescbc: {keys: [{name: a, secret: hunter2}]}}]}]",
	} {
		_, err := encryption.Parse([]byte(text))
		assert.EqualError(t, err, "it is not a valid EncryptionConfiguration", text)
	}
}

func TestAComposedConfigurationReadsBackWhateverTheOrder(t *testing.T) {
	one, err := encryption.Compose(fresh, old, fresh, musterKey("third"))
	require.NoError(t, err)
	other, err := encryption.Compose(fresh, musterKey("third"), old, old)
	require.NoError(t, err)
	assert.Equal(t, one.Text, other.Text)
	again, err := encryption.Parse(one.Text)
	require.NoError(t, err)
	assert.Equal(t, one.Holding(), again.Holding())
	assert.Equal(t, []string{"muster-fresh", "muster-third", "muster-old", "identity"}, titles(again.Holding().Reads))
}

func TestAnOutlineIsCompletedOnlyByItsOwnKey(t *testing.T) {
	c, err := encryption.Unit{Plan: encryption.NewPlan(vault.Ref(), 1), Outside: vault}.Configure()
	require.NoError(t, err)
	assert.Equal(t, vaultSecret, encryption.OutsideSecret(c.Text))
	assert.NotContains(t, string(c.Outline()), base64.StdEncoding.EncodeToString(vaultSecret))
	_, err = encryption.Parse(c.Outline())
	require.Error(t, err)

	text, err := encryption.Complete(c.Outline(), vaultSecret)
	require.NoError(t, err)
	assert.Equal(t, c.Text, text)
	_, err = encryption.Complete(c.Outline(), []byte("another"))
	assert.ErrorContains(t, err, "another key")
}
