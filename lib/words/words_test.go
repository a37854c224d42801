package words_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/lib/words"
)

func TestList(t *testing.T) {
	assert.Equal(t, "a, b", words.List([]string{"a", "b"}, 2))
	assert.Equal(t, "a, b and 1 more", words.List([]string{"a", "b", "c"}, 2))
	assert.Equal(t, "a and 1 more", words.List([]string{"a", strings.Repeat("b", 200_000)}, 2))
}

func TestCount(t *testing.T) {
	assert.Equal(t, "1 token", words.Count(1, "token", "tokens"))
	assert.Equal(t, "0 tokens", words.Count(0, "token", "tokens"))
}
