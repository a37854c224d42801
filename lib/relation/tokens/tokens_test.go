package tokens_test

import (
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/tokens"
	"github.com/muster-charm/muster/lib/token"
)

func TestParseRequests(t *testing.T) {
	groups, err := tokens.ParseRequests(hooktool.Bag{"requests": `{"system:cos:n1": "system:cos"}`})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"system:cos:n1": "system:cos"}, groups)

	groups, err = tokens.ParseRequests(hooktool.Bag{})
	require.NoError(t, err)
	assert.Empty(t, groups)

	for _, text := range []string{"{", `["a"]`, `{"a": ["b"]}`} {
		_, err = tokens.ParseRequests(hooktool.Bag{"requests": text})
		assert.ErrorIs(t, err, errors.NotValid, text)
	}
}

func TestEncode(t *testing.T) {
	assert.Equal(t, "{}", tokens.Encode(nil), "a worker asks only once it sees an object")
	assert.Equal(t, `{"a":"1","b":"2"}`, tokens.Encode(map[string]token.Value{"b": "2", "a": "1"}))
}
