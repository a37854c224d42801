package kubeconfig_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/kubeconfig"
)

func TestAnyTextSurvivesBothFormats(t *testing.T) {
	for _, config := range []kubeconfig.Config{
		{Server: "https://[fd00::1]:6443", CA: []byte("PEM\n"), User: "ann: \"x\"\n- y", Token: "admin::a#b"},
		{Server: "https://127.0.0.1:6443", CA: []byte{0, 255}, User: "true", TokenFile: "/root/a b"},
	} {
		for _, text := range [][]byte{config.YAML(), config.JSON()} {
			parsed, err := kubeconfig.Parse(text)
			require.NoError(t, err)
			assert.Equal(t, config, parsed)
		}
	}
}

func TestErrorsNeverQuoteTheFile(t *testing.T) {
	for text, want := range map[string]string{
		"users: s3cret": "not the YAML of a Config",
		"":              "no current context",
		"{current-context: c, contexts: [{name: c, context: {user: s3cret}}]}": "missing cluster or user",
	} {
		_, err := kubeconfig.Parse([]byte(text))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}
