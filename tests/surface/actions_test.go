package surface_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/hooks"
)

func TestCodeHasExactlyTheDeclaredActionsAndParameters(t *testing.T) {
	declared := map[string]map[string]string{}
	for name, action := range readCharm(t).Actions().ActionSpecs {
		declared[name] = paramTypes(action)
		assert.Equal(t, false, action.Params["additionalProperties"], "%s would ignore a mistyped parameter", name)
	}
	implemented := map[string]map[string]string{}
	for _, action := range hooks.Actions() {
		require.NotContains(t, implemented, action.Name)
		implemented[action.Name] = fieldTypes(t, action.Params)
	}
	assert.Equal(t, declared, implemented)
}
