package host_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
)

func TestAHostFromTheEnvironmentHasOnlyTheMetadataServiceThatItIsGiven(t *testing.T) {
	for text, want := range map[string]string{`{"root": "/unit"}`: "", `{"root": "/"}`: "", `{"root": "/unit", "metadata": "stand-in"}`: "stand-in"} {
		h, err := host.FromEnv(func(string) string { return text })
		require.NoError(t, err)
		assert.Equal(t, want, h.Metadata, text)
	}
}
