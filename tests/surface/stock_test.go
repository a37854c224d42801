package surface_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
)

type stockCharm struct {
	Endpoints map[string]string
	Options   map[string]any
	Actions   map[string]struct{ Required, Optional []string }
}

func readStock(t *testing.T) (stock stockCharm) {
	text, err := os.ReadFile("testdata/stock.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &stock))
	return stock
}

func TestEndpointsAreTheStockCharms(t *testing.T) {
	meta := readCharm(t).Meta()
	assert.Equal(t, "kubernetes-control-plane", meta.Name)
	endpoints := map[string]string{}
	for name, r := range meta.CombinedRelations() {
		endpoints[name] = fmt.Sprint(r.Role, " ", r.Interface, " ", r.Scope)
	}
	assert.Equal(t, readStock(t).Endpoints, endpoints)
}

func TestStockOptionsKeepTheirTypesAndDefaults(t *testing.T) {
	declared := readCharm(t).Config().Options
	for name, want := range readStock(t).Options {
		require.Contains(t, declared, name)
		got := declared[name].Default
		if name == "enable-dashboard-addons" {
			want = false // Muster installs no dashboard, and its default says so.
		}
		if _, holdsYAML := want.(map[string]any); holdsYAML {
			var parsed map[string]any
			require.NoError(t, yaml.Unmarshal([]byte(got.(string)), &parsed))
			got = parsed
		}
		if name == "audit-policy" {
			// The stock policy records Secrets in clear. Muster's has two more rules before the last.
			policy := got.(map[string]any)
			rules := policy["rules"].([]any)
			policy["rules"] = slices.Delete(rules, len(rules)-3, len(rules)-1)
		}
		assert.Equal(t, want, got, name)
	}
}

func TestStockActionsKeepTheirParameters(t *testing.T) {
	declared := readCharm(t).Actions().ActionSpecs
	for name, want := range readStock(t).Actions {
		require.Contains(t, declared, name)
		required, _ := declared[name].Params["required"].([]any)
		assert.ElementsMatch(t, want.Required, required, name)
		for _, param := range slices.Concat(want.Required, want.Optional) {
			assert.Equal(t, "string", paramTypes(declared[name])[param], "%s %s", name, param)
		}
	}
}

var rowPattern = regexp.MustCompile("(?m)^\\| (\\w+) \\| `(.+?)` \\| (supported|not supported) \\|")

// documented returns whether the compatibility table calls each endpoint,
// option or action supported, by its name.
func documented(t *testing.T, kind string) map[string]bool {
	page, err := os.ReadFile(source + "/docs/reference/compatibility.md")
	require.NoError(t, err)
	supported := map[string]bool{}
	for _, row := range rowPattern.FindAllStringSubmatch(string(page), -1) {
		if row[1] == kind {
			require.NotContains(t, supported, row[2], "the table has it twice")
			supported[row[2]] = row[3] == "supported"
		}
	}
	return supported
}

func names[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func TestCompatibilityTableCoversTheStockCharm(t *testing.T) {
	stock, ch := readStock(t), readCharm(t)
	assert.Equal(t, names(stock.Endpoints), names(documented(t, "endpoint")))
	assert.Equal(t, names(stock.Options), names(documented(t, "option")))
	assert.Equal(t, names(stock.Actions), names(documented(t, "action")))

	const disclaimer = "Not supported"
	for name, supported := range documented(t, "option") {
		assert.Equal(t, !supported, strings.HasPrefix(ch.Config().Options[name].Description, disclaimer), name)
	}
	for name, supported := range documented(t, "action") {
		assert.Equal(t, !supported, strings.HasPrefix(ch.Actions().ActionSpecs[name].Description, disclaimer), name)
	}
}
