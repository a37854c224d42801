// Package surface_test holds the charm's YAML files, its code, its
// documentation and the stock charm's surface to each other.
package surface_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/juju/charm/v12"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/options"
)

const source = "../.."

func readCharm(t *testing.T) *charm.CharmDir {
	ch, err := charm.ReadCharmDir(source)
	require.NoError(t, err)
	return ch
}

// fieldTypes returns the Juju type of each field of a struct, by its JSON name.
func fieldTypes(t *testing.T, of reflect.Type) map[string]string {
	types := map[string]string{}
	for _, field := range reflect.VisibleFields(of) {
		if field.Anonymous {
			continue
		}
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		require.NotContains(t, types, name, "%s reads it twice", of)
		kind := field.Type.Kind()
		if kind == reflect.Pointer {
			kind = field.Type.Elem().Kind()
		}
		types[name] = map[reflect.Kind]string{reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer"}[kind]
	}
	return types
}

// paramTypes returns the type of each parameter of an action, by its name.
func paramTypes(action charm.ActionSpec) map[string]string {
	types := map[string]string{}
	for name, schema := range action.Params["properties"].(map[string]any) {
		declared := schema.(map[string]any)["type"]
		if several, ok := declared.([]any); ok {
			declared = several[0] // The others are what `juju run` makes of some texts.
		}
		types[name] = declared.(string)
	}
	return types
}

func TestCodeReadsExactlyTheDeclaredOptions(t *testing.T) {
	declared := map[string]string{}
	for name, option := range readCharm(t).Config().Options {
		declared[name] = option.Type
		assert.NotNil(t, option.Default, "config-get omits %s, which has no default", name)
	}
	assert.Equal(t, declared, fieldTypes(t, reflect.TypeFor[options.Raw]()))
}
