package token_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/token"
)

func TestMintedTokenCarriesItsID(t *testing.T) {
	v, err := token.Mint(rand.Reader)
	require.NoError(t, err)
	assert.Regexp(t, `^muster_[0-9a-f]{12}_[A-Za-z0-9_-]{43}$`, v.Reveal())
	assert.Equal(t, v.Reveal()[7:19], v.ID())
	assert.True(t, v.IsMuster())
}

func TestMintFailsWithoutRandomness(t *testing.T) {
	_, err := token.Mint(strings.NewReader("too short"))
	assert.ErrorContains(t, err, "cannot draw a token secret")
}

func TestOtherTokensHaveNoID(t *testing.T) {
	for _, text := range []string{"", "admin::abc", "muster_", "muster_0123456789ab", "muster_abc_def", "0123456789ab_def"} {
		assert.Empty(t, token.Value(text).ID(), text)
	}
}

func TestValueNeverPrintsItself(t *testing.T) {
	holder := struct{ Token token.Value }{"hunter2"}
	asJSON, err := json.Marshal(holder)
	require.NoError(t, err)
	asYAML, err := yaml.Marshal(holder)
	require.NoError(t, err)
	printed := fmt.Sprintf("%v %+v %#v %s %q", holder, holder, holder, holder.Token, holder.Token)
	assert.NotContains(t, printed+string(asJSON)+string(asYAML), "hunter2")
}

func TestHashSurvivesText(t *testing.T) {
	want := token.Value("abc").Hash()
	assert.Equal(t, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", want.String())
	var got token.Hash
	require.NoError(t, got.UnmarshalText([]byte(want.String())))
	assert.Equal(t, want, got)
	assert.Error(t, got.UnmarshalText([]byte("abc")))
}

// juju run reads each parameter as YAML, and refuses a number for token-id.
func TestAnIDIsNeverReadAsANumber(t *testing.T) {
	for first := range 256 {
		for _, rest := range []string{"\x34\x56\x78\x90\x12", "\x34\x56\x78\x9e\x12", "\x01\x01\x01\x01\x01"} {
			id, err := token.NewID(strings.NewReader(string([]byte{byte(first)}) + rest))
			require.NoError(t, err)
			var read any
			require.NoError(t, yaml.Unmarshal([]byte(id), &read))
			require.Equal(t, id, read)
		}
	}
}
