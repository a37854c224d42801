package monitoring

import (
	"embed"
	"io/fs"
	"maps"
	"slices"

	"github.com/juju/errors"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/relation/cosagent"
	"github.com/muster-charm/muster/templates"
)

//go:embed rules/*.yaml
var ruleFiles embed.FS

// Rules returns Muster's own alerts and those of Kubernetes, each labelled with
// the cluster's name. Unless kube-state-metrics is expected, its absence is no alert.
func Rules(cluster string, expectStateMetrics bool) ([]cosagent.RuleGroup, error) {
	texts := [][]byte{templates.AlertRules}
	names, _ := fs.Glob(ruleFiles, "rules/*") // The pattern is sound, and what it finds can be read.
	for _, name := range names {
		text, _ := ruleFiles.ReadFile(name)
		texts = append(texts, text)
	}
	var groups []cosagent.RuleGroup
	for _, text := range texts {
		var file cosagent.RuleFile
		if err := yaml.Unmarshal(text, &file); err != nil {
			return nil, errors.Annotate(err, "cannot read the alert rules")
		}
		groups = append(groups, file.Groups...)
	}
	scoped := scopes(cluster)
	for g := range groups {
		rules := slices.DeleteFunc(groups[g].Rules, func(r cosagent.Rule) bool { return r.Alert == "KubeStateMetricsDown" && !expectStateMetrics })
		for r, rule := range rules {
			rules[r].Expr, rules[r].Labels = scoped.Replace(rule.Expr), map[string]string{"cluster": cluster}
			maps.Copy(rules[r].Labels, rule.Labels)
		}
		groups[g].Rules = rules
	}
	return groups, nil
}
