package monitoring

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/relation/cosagent"
	"github.com/muster-charm/muster/tests/kubebin"
)

type object = map[string]any

func allRules(t *testing.T, expectStateMetrics bool) (rules []cosagent.Rule) {
	groups, err := Rules("k", expectStateMetrics)
	require.NoError(t, err)
	for _, group := range groups {
		rules = append(rules, group.Rules...)
	}
	return rules
}

func promtool(t *testing.T, args ...string) {
	bins, err := kubebin.Prometheus()
	require.NoError(t, err)
	out, err := exec.Command(bins["promtool"], args...).CombinedOutput()
	assert.NoError(t, err, "%s", out)
}

// save writes JSON, which is YAML too.
func save(t *testing.T, name string, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), name+".yaml")
	require.NoError(t, os.WriteFile(file, text, 0o600))
	return file
}

func TestPromtoolAcceptsTheRulesWhateverTheClusterIsCalled(t *testing.T) {
	groups, err := Rules(`a "b" \c`, true)
	require.NoError(t, err)
	promtool(t, "check", "rules", save(t, "rules", cosagent.RuleFile{Groups: groups}))
}

// samples turns a run of testdata/cases.yaml into promtool's notation.
func samples(run string, minutes int) string {
	switch {
	case run == "_":
		return run
	case strings.Contains(run, " "):
		return strings.TrimSpace(strings.Repeat(run+" ", minutes))
	case !strings.ContainsAny(run[1:], "+-"):
		run += "+0"
	}
	return fmt.Sprintf("%sx%d", run, minutes)
}

func TestEachAlertFiresOnItsFaultAndNotWithout(t *testing.T) {
	text, err := os.ReadFile("testdata/cases.yaml")
	require.NoError(t, err)
	var cases map[string]map[string][2]string
	require.NoError(t, yaml.Unmarshal(text, &cases))

	rules := allRules(t, true)
	records := slices.DeleteFunc(slices.Clone(rules), func(r cosagent.Rule) bool { return r.Record == "" })
	args := []string{"test", "rules"}
	for _, rule := range rules {
		// Muster's own are tested beside their file.
		if rule.Alert == "" || rule.Alert == "Watchdog" || strings.HasPrefix(rule.Alert, "Muster") {
			continue
		}
		require.Contains(t, cases, rule.Alert)
		wait, err := time.ParseDuration(cmp.Or(rule.For, "0s"))
		require.NoError(t, err)
		minutes := int(wait.Minutes()) + 15

		var tests []object
		for firing := range 2 {
			var input []object
			for series, runs := range cases[rule.Alert] {
				series = strings.ReplaceAll(scopes("k").Replace(series), `=~".*"`, `="worker"`)
				input = append(input, object{"series": series, "values": samples(runs[firing], minutes)})
			}
			tests = append(tests, object{"interval": "1m", "input_series": input, "promql_expr_test": []object{{
				"expr":      fmt.Sprintf(`count(ALERTS{alertname=%q,alertstate="firing",cluster="k"}) or vector(0)`, rule.Alert),
				"eval_time": fmt.Sprintf("%dm", minutes), "exp_samples": []object{{"labels": "{}", "value": firing}},
			}}})
		}
		group := cosagent.RuleGroup{Name: "g", Rules: []cosagent.Rule{rule}}
		if strings.Contains(rule.Expr, ":") {
			group.Rules = append(slices.Clone(records), rule)
		}
		file := save(t, "rules", cosagent.RuleFile{Groups: []cosagent.RuleGroup{group}})
		args = append(args, save(t, rule.Alert, object{"rule_files": []string{file}, "tests": tests}))
	}
	promtool(t, args...)
}

func TestStateMetricsThatNobodyRunsAreNoAlert(t *testing.T) {
	isDown := func(r cosagent.Rule) bool { return r.Alert == "KubeStateMetricsDown" }
	assert.True(t, slices.ContainsFunc(allRules(t, true), isDown))
	assert.False(t, slices.ContainsFunc(allRules(t, false), isDown))
}

func TestTheManualNamesEveryAlert(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/alerts.md")
	require.NoError(t, err)
	for _, rule := range allRules(t, true) {
		if !strings.HasPrefix(rule.Alert, "Muster") {
			assert.Contains(t, string(page), "`"+cmp.Or(rule.Alert, rule.Record)+"`")
		}
	}
}
