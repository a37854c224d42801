package cosagent_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/relation/cosagent"
)

func TestBagSendsTheTokenOnlyOverTLS(t *testing.T) {
	bag, err := cosagent.Config{
		Model: "m", ModelUUID: "01234567-89ab", Application: "cp", Node: "n1", Cluster: "k", Token: "t0ken",
		Targets: []cosagent.Target{
			{Name: "kubelet-probes", Job: "kubelet", Port: 10250, Path: "/metrics/probes", TLS: true},
			{Name: "muster", Port: 5002, Path: "/metrics"},
		},
		Rules: []cosagent.RuleGroup{{Name: "g", Rules: []cosagent.Rule{{Alert: "A", Expr: "x > 0", For: "5m", Annotations: map[string]string{"summary": "s"}}}}},
	}.Bag()
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"log_alert_rules": {}, "dashboards": [], "log_slots": [],
		"metrics_alert_rules": {"groups": [{"name": "m_01234567_cp_g", "rules": [{
			"alert": "A", "expr": "x > 0", "for": "5m", "annotations": {"summary": "s"},
			"labels": {"juju_model": "m", "juju_model_uuid": "01234567-89ab", "juju_application": "cp"}}]}]},
		"metrics_scrape_jobs": [{
			"job_name": "cp_0_kubelet-probes", "metrics_path": "/metrics/probes", "scheme": "https",
			"tls_config": {"insecure_skip_verify": true}, "authorization": {"credentials": "t0ken"},
			"static_configs": [{"targets": ["localhost:10250"], "labels": {"node": "n1", "cluster": "k"}}],
			"relabel_configs": [
				{"target_label": "job", "replacement": "kubelet"},
				{"target_label": "instance", "replacement": "n1"},
				{"target_label": "metrics_path", "replacement": "/metrics/probes"}]
		}, {
			"job_name": "cp_1_muster", "metrics_path": "/metrics", "scheme": "http",
			"static_configs": [{"targets": ["localhost:5002"], "labels": {"node": "n1", "cluster": "k"}}],
			"relabel_configs": [
				{"target_label": "job", "replacement": "muster"},
				{"target_label": "instance", "replacement": "n1"},
				{"target_label": "metrics_path", "replacement": "/metrics"}]
		}]}`, bag["config"])
}

func TestEmptyBagHoldsNoNull(t *testing.T) {
	bag, err := cosagent.Config{}.Bag()
	require.NoError(t, err)
	assert.NotContains(t, bag["config"], "null")
}
