package pools_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/pools"
)

const sample = `- match: "*"
  labels:
    tier: bronze
    node-role.kubernetes.io/worker: ""
  taints:
    - shared=yes:PreferNoSchedule
  token-ttl: 90d
  token-expiry: hard
- match: gpu-*
  labels: {tier: gold}
  taints: [shared=no:PreferNoSchedule, "shared:NoSchedule"]
  client-role: muster:worker
  token-ttl: 0
  token-expiry: soft
`

func parse(t *testing.T, text string) pools.Rules {
	t.Helper()
	rules, err := pools.Parse(text)
	require.NoError(t, err)
	return rules
}

func TestLastRuleToSetAValueWins(t *testing.T) {
	rules := parse(t, sample)

	gpu := rules.For("gpu-a")
	assert.Equal(t, []int{1, 2}, gpu.Matched)
	assert.Equal(t, label.Set{"tier": "gold", "node-role.kubernetes.io/worker": ""}, gpu.Labels)
	assert.Equal(t, []string{"shared:NoSchedule", "shared=no:PreferNoSchedule"}, gpu.Taints.Strings())
	assert.Equal(t, "muster:worker", gpu.ClientRole)
	assert.Equal(t, new(time.Duration(0)), gpu.TTL)
	assert.Equal(t, new(false), gpu.Hard)

	vm := rules.For("vm")
	assert.Equal(t, []int{1}, vm.Matched)
	assert.Equal(t, "bronze", vm.Labels["tier"], "one pool's result does not leak into the rules")
	assert.Equal(t, []string{"shared=yes:PreferNoSchedule"}, vm.Taints.Strings())
	assert.Equal(t, "auto", vm.ClientRole)
	assert.Equal(t, new(90*24*time.Hour), vm.TTL)
	assert.Equal(t, new(true), vm.Hard)
}

func TestNoRulesGiveTheDefaults(t *testing.T) {
	for _, text := range []string{"", " \n", "[]", "---\n", "# none yet\n", "null"} {
		want := pools.Pool{Settings: pools.Settings{Labels: label.Set{}, ClientRole: "auto", Name: "vm"}}
		assert.Equal(t, want, parse(t, text).For("vm"), "%q", text)
	}
}

func TestGlobMatchesTheWholeName(t *testing.T) {
	rules := parse(t, `[{match: vm}, {match: "vm-?"}, {match: "vm-[!a]"}, {match: "*-gpu"}]`)
	assert.Equal(t, []int{1}, rules.For("vm").Matched)
	assert.Equal(t, []int{2}, rules.For("vm-a").Matched)
	assert.Equal(t, []int{2, 3}, rules.For("vm-b").Matched)
	assert.Equal(t, []int{3, 4}, rules.Unmatched([]string{"vm", "vm-a", "gpu"}))
}

func TestLabelValuesStayAsTyped(t *testing.T) {
	rules := parse(t, "- match: vm\n  labels: {a: 1.10, b: 007, c: no, d: True, e: 2026-01-02, f: , 5: 1e3}")
	assert.Equal(t, label.Set{"a": "1.10", "b": "007", "c": "no", "d": "True", "e": "2026-01-02", "f": "", "5": "1e3"}, rules.For("vm").Labels)
}

func TestRulesReadTheSameHoweverTheyWereSaved(t *testing.T) {
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(sample, "\n", "\r\n"),
		"byte-order mark":  "\ufeff" + sample,
		"no final newline": strings.TrimSpace(sample),
		"indented":         "  " + strings.ReplaceAll(sample, "\n", "\n  "),
		"code fence":       "```yaml\n" + sample + "```\n",
		"no-break spaces":  strings.ReplaceAll(sample, " ", "\u00a0"),
		"markers":          "---\n" + sample + "...\n",
		"two documents":    strings.Replace(sample, "- match: gpu", "---\n- match: gpu", 1) + "---\n",
	} {
		assert.Equal(t, parse(t, sample), parse(t, text), name)
	}
}

func TestAnchorsAndMergeKeysWork(t *testing.T) {
	rules := parse(t, `
- &base {match: a, labels: &common {site: x, tier: one}}
- {<<: *base, match: b}
- {match: c, labels: {<<: *common, tier: two}}`)
	assert.Equal(t, label.Set{"site": "x", "tier": "one"}, rules.For("b").Labels)
	assert.Equal(t, label.Set{"site": "x", "tier": "two"}, rules.For("c").Labels)
}

func TestBadRuleGivesItsNumberAndCause(t *testing.T) {
	for rule, cause := range map[string]string{
		"match: *":                                   "put quotes around a glob",
		"match: *-gpu":                               "put quotes around a glob",
		"match: vm\n\tlabels: {}":                    "indent with spaces",
		"match: vm\n  labels: {a: b":                 "invalid YAML",
		"match: vm\n labels: {}":                     "invalid YAML",
		"vm":                                         "want a map",
		"labels: {a: b}":                             "match is missing",
		"{match: vm, lables: {}}":                    `unknown field "lables": the fields are match, labels`,
		"{match: vm, match: metal}":                  `"match" already defined`,
		`match: "vm-["`:                              `match: "vm-[" is not a glob`,
		"match: vm/0":                                `match: "vm/0" is not a glob`,
		"match: vm,metal":                            "is not a glob",
		"match: [vm, metal]":                         "match: want one value",
		"{match: vm, labels: [a=b]}":                 "labels: want a map",
		"{match: vm, labels: {a: b c}}":              `label "a": the value "b c" is not valid`,
		"{match: vm, labels: {a: [b]}}":              `label "a": want one value`,
		"{match: vm, labels: {a: b, a: c}}":          `"a" already defined`,
		"{match: vm, labels: {~: b}}":                "labels: a key is empty",
		"{match: vm, labels: {kubernetes.io/os: a}}": "set by the kubelet",
		"{match: vm, labels: {" + pools.ApplicationLabel + ": a}}":      "set by Muster",
		"{match: vm, taints: a:NoSchedule}":                             "taints: want a list",
		"{match: vm, taints: [a: NoSchedule]}":                          "no space after the colon",
		"{match: vm, taints: [a:Never]}":                                "the effect must be",
		"{match: vm, taints: [node.kubernetes.io/not-ready:NoExecute]}": "managed by Kubernetes",
		"{match: vm, ingress: never}":                                   "want true or false",
		"{match: vm, name: a/b}":                                        "not an application's name",
		"{match: vm, client-role: ../admin}":                            "not the name of a ClusterRole",
		"{match: vm, token-ttl: 5m}":                                    "1h",
		"{match: vm, token-ttl: 30}":                                    "token-ttl: ",
		"{match: vm, token-expiry: firm}":                               "token-expiry: ",
	} {
		rules, err := pools.Parse("- match: a\n  taints:\n  - a:NoSchedule\n- " + rule + "\n- match: z\n")
		assert.ErrorContains(t, err, "cannot read option pools: rule 2: ", rule)
		assert.ErrorContains(t, err, cause, rule)
		assert.Nil(t, rules, rule)
	}
}

func TestARuleOutsideAListIsRefused(t *testing.T) {
	_, err := pools.Parse("match: vm\nlabels: {a: b}\n")
	assert.ErrorContains(t, err, "rule 1: want a list")
}

func TestTheNumberOfRulesIsLimited(t *testing.T) {
	most := strings.Repeat("- match: vm\n", pools.MaxRules)
	assert.Len(t, parse(t, most), 256)
	_, err := pools.Parse(most + "- match: vm\n")
	assert.ErrorContains(t, err, "257 rules and the limit is 256")
}

func FuzzAcceptedRulesGiveValidLabelsAndTaints(f *testing.F) {
	f.Add(sample)
	f.Add("- &a {match: gpu-a, labels: *a}")
	f.Add("- &a {<<: *a}\n-\n---\n- [")
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := pools.Parse(text)
		if err != nil {
			require.ErrorContains(t, err, "rule")
			return
		}
		pool := rules.For("gpu-a")
		labels, err := label.ParseSet(strings.Join(pool.Labels.Strings(), " "))
		require.NoError(t, err)
		require.Equal(t, pool.Labels, labels)
		taints, err := label.ParseTaints(strings.Join(pool.Taints.Strings(), " "))
		require.NoError(t, err)
		require.Equal(t, pool.Taints, taints)
	})
}
