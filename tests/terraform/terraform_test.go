// Package terraform_test holds the Terraform module to metadata.yaml.
package terraform_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/juju/charm/v12"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t *testing.T, name string) string {
	text, err := os.ReadFile("../../" + name)
	require.NoError(t, err)
	return string(text)
}

// captures returns the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestTheModuleNamesTheCharmAndItsEndpoints(t *testing.T) {
	meta, err := charm.ReadMeta(strings.NewReader(read(t, "metadata.yaml")))
	require.NoError(t, err)
	assert.Equal(t, []string{meta.Name}, captures(`local_charm \{\s+name += "(.*)"`, read(t, "terraform/main.tf")))

	for output, endpoints := range map[string]map[string]charm.Relation{"provides": meta.Provides, "requires": meta.Requires} {
		list := captures(`(?s)output "`+output+`".*?\[(.*?)\]`, read(t, "terraform/outputs.tf"))
		require.Len(t, list, 1, output)
		assert.Equal(t, slices.Sorted(maps.Keys(endpoints)), captures(`"(.*)"`, list[0]), "%s in terraform/outputs.tf", output)
	}
}

func TestEveryInputIsDeclaredInOrderAndUsed(t *testing.T) {
	used := slices.Compact(slices.Sorted(slices.Values(captures(`\bvar\.(\w+)`, read(t, "terraform/main.tf")))))
	assert.Contains(t, used, "model_uuid")
	assert.Equal(t, used, captures(`(?m)^variable "(\w+)"`, read(t, "terraform/variables.tf")))
}
