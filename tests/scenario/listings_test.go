package scenario_test

import (
	"encoding/csv"
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/hooks"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// An action is a listing if its name says so, so a new one is held to this too.
func TestEveryListingHasFourFormatsAndFits120Columns(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full, Name: "kubernetes-control-plane", Unwatched: true})
	c.AddPool("kubernetes-worker-with-graphics-cards", 1).Worker(0).Hostname = strings.Repeat("long-name.", 15) + "listed"
	c.Settle()
	for action, params := range map[string]juju.Params{
		"user-create":       {"name": `=CN=Ann "Nan" Lee,DC=corp`, "groups": "system:masters,on call", "ttl": "1 day", "reason": strings.Repeat("why: ", 39)},
		"create-join-token": {"pool": "spot-instances-in-the-second-zone", "ttl": "2w"},
		"rotate-keys":       {"key": "front-proxy"},
	} {
		c.MustRun(action, params)
	}

	type question struct {
		action string
		params juju.Params
	}
	questions := []question{{"list-identities", juju.Params{"at": "today"}}}
	for _, action := range hooks.Actions() {
		if strings.Contains(action.Name, "list") {
			questions = append(questions, question{action.Name, juju.Params{}})
		}
	}
	require.GreaterOrEqual(t, len(questions), 7)
	for _, q := range questions {
		key := strings.TrimPrefix(strings.Replace(q.action, "-list", "s", 1), "list-")
		ask := func(format string) map[string]string {
			q.params["format"] = format
			return c.MustRun(q.action, q.params)
		}
		var fromJSON, fromYAML any
		asJSON := ask("json")
		require.NoError(t, json.Unmarshal([]byte(asJSON[key]), &fromJSON), q.action)
		require.NoError(t, yaml.Unmarshal([]byte(ask("yaml")[key]), &fromYAML), q.action)
		again, err := json.Marshal(fromYAML)
		require.NoError(t, err)
		assert.JSONEq(t, asJSON[key], string(again), q.action)

		records, err := csv.NewReader(strings.NewReader(ask("CSV")[key])).ReadAll()
		require.NoError(t, err, q.action)
		require.NotEmpty(t, fromJSON, q.action)
		assert.Len(t, fromJSON, len(records)-1, q.action)
		if count, given := asJSON["count"]; given {
			assert.Equal(t, strconv.Itoa(len(records)-1), count, q.action)
		}

		results := ask("table")
		assert.True(t, strings.HasPrefix(results[key], strings.ToUpper(records[0][0])), results[key])
		// `juju run --format yaml` indents a result's lines by six.
		for line := range strings.Lines(results[key] + results["control-plane"]) {
			assert.LessOrEqual(t, 6+utf8.RuneCountInString(line)-1, 120, "%s: %s", q.action, line)
		}
		shown, err := yaml.Marshal(results)
		require.NoError(t, err)
		assert.Contains(t, string(shown), key+": |\n", "the table stays a block")

		q.params["format"] = "xml"
		assert.Contains(t, c.Leader().Run(q.action, q.params).Failure, "choose table, json, yaml or csv")
	}
}
