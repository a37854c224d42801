package e2e_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/relation/cosagent"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/kubebin"
	"github.com/muster-charm/muster/tests/proc"
)

var (
	selector = regexp.MustCompile(`[\w:]+\{[^}]*\}`)
	// needsANode matches the selectors of what never runs here: a kubelet, kube-proxy, a pod or an agent.
	needsANode = regexp.MustCompile(`job="(kubelet|kube-proxy|kube-state-metrics)"|node-exporter|^(claim|resource|namespace_resource|node_namespace\w+):`)
	// needsAFault matches those of series that begin with the first failure or rotation.
	needsAFault = regexp.MustCompile(`code=~"5\.\."|state="(overdue|expired)"|^(ALERTS|muster_key_rotation|aggregator_unavailable_apiservice_total|apiserver_request_terminations_total)\{`)
)

// prometheus is the address of a real one.
type prometheus string

// startPrometheus scrapes what the agent was told to, and evaluates its rules.
func startPrometheus(t *testing.T, config charms.AgentConfig) prometheus {
	bins, err := kubebin.Prometheus()
	require.NoError(t, err)
	dir := t.TempDir()
	save := func(name string, value any) string {
		text, err := json.Marshal(value)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
		return filepath.Join(dir, name)
	}
	file := save("prometheus.yaml", map[string]any{
		"global":     map[string]string{"scrape_interval": "3s", "evaluation_interval": "3s"},
		"rule_files": []string{save("rules.yaml", config.MetricsAlertRules)}, "scrape_configs": config.ScrapeJobs,
	})
	var port int
	require.NoError(t, proc.ReservePorts(&port))
	address := host.LocalAddress(port)
	server, err := proc.Start(exec.Command(bins["prometheus"], "--config.file="+file, "--storage.tsdb.path="+dir+"/data", "--web.listen-address="+address), dir+"/log")
	require.NoError(t, err)
	t.Cleanup(server.Kill)
	require.NoError(t, server.WaitReady(t.Context(), func(context.Context) error {
		_, err := prometheus(address).count("up")
		return err
	}))
	return prometheus(address)
}

// ask calls Prometheus's API, and decodes the data of its answer.
func (p prometheus) ask(path string, data any) error {
	response, err := http.Get("http://" + string(p) + "/api/v1/" + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer := struct {
		Error string
		Data  any
	}{Data: data}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error == "" {
		return err
	}
	return fmt.Errorf("%s", answer.Error)
}

func (p prometheus) count(query string) (int, error) {
	var data struct{ Result []json.RawMessage }
	err := p.ask("query?query="+url.QueryEscape(query), &data)
	return len(data.Result), err
}

// queriesOf returns the query of every rule and every panel.
func queriesOf(t *testing.T, config charms.AgentConfig) (queries []string) {
	var groups []cosagent.RuleGroup
	require.NoError(t, json.Unmarshal(config.MetricsAlertRules["groups"], &groups))
	for _, group := range groups {
		for _, rule := range group.Rules {
			queries = append(queries, rule.Expr)
		}
	}
	chosen := strings.NewReplacer("$cluster", config.ScrapeJobs[0].StaticConfigs[0].Labels["cluster"], "$namespace", ".+")
	require.NotEmpty(t, config.Dashboards)
	for _, dashboard := range config.Dashboards {
		for _, panel := range dashboard.Panels {
			queries = append(queries, chosen.Replace(panel.Targets[0].Expr))
		}
	}
	return queries
}

func TestEveryQueryRunsOnWhatARealPrometheusScrapes(t *testing.T) {
	runInTurn(t)
	c := cluster.Start(t, quick(cluster.Options{Controllers: true}))
	agent := c.AddGrafanaAgent()
	c.Settle()
	config := agent.Configs[c.Leader().Name]
	p, queries := startPrometheus(t, config), queriesOf(t, config)

	var unmatched []string
	for _, query := range queries {
		unmatched = append(unmatched, selector.FindAllString(query, -1)...)
	}
	unmatched = slices.DeleteFunc(unmatched, func(s string) bool { return needsANode.MatchString(s) || needsAFault.MatchString(s) })
	require.NotEmpty(t, unmatched)
	t.Cleanup(func() { assert.Empty(t, unmatched, "these selectors match no series") })
	c.Eventually("every selector matches a series", func() bool {
		unmatched = slices.DeleteFunc(unmatched, func(s string) bool {
			found, err := p.count("count(" + s + ")")
			require.NoError(t, err, s)
			return found > 0
		})
		return len(unmatched) == 0
	})
	for _, query := range queries {
		_, err := p.count(query)
		assert.NoError(t, err, query)
	}

	var rules struct {
		Groups []struct {
			Rules []struct{ Name, LastError string }
		}
	}
	require.NoError(t, p.ask("rules", &rules))
	require.NotEmpty(t, rules.Groups)
	for _, group := range rules.Groups {
		for _, rule := range group.Rules {
			assert.Empty(t, rule.LastError, rule.Name)
		}
	}
	c.Eventually("only the kubelet and kube-state-metrics count as down", func() bool {
		down, err := p.count(`ALERTS{alertname=~"Kube.*Down"}`)
		expected, otherErr := p.count(`ALERTS{alertname=~"KubeletDown|KubeStateMetricsDown"}`)
		require.NoError(t, cmp.Or(err, otherErr))
		return down == 2 && expected == 2
	})

	// A token that may not reach the Service would get 403, and a wrong name 404.
	c.Eventually("both ports of kube-state-metrics lack only a pod", func() bool {
		var targets struct {
			ActiveTargets []struct{ ScrapeURL, LastError string }
		}
		require.NoError(t, p.ask("targets", &targets))
		ports := 0
		for _, target := range targets.ActiveTargets {
			if strings.Contains(target.ScrapeURL, "kube-state-metrics") && strings.Contains(target.LastError, "HTTP status 503") {
				ports++
			}
		}
		return ports == 2
	})
}
