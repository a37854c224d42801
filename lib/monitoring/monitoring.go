// Package monitoring holds the Prometheus rules and the Grafana dashboards that
// watch a cluster.
//
// Each selector in its files opens with a scope, such as up{@apiserver}, which
// stands for the matchers of one kind of target in one cluster.
package monitoring

import (
	"fmt"
	"strings"
)

// anyCharm reaches the workers. The observability stack confines a selector to
// the application that sent it, but for the labels that it already matches on.
const anyCharm = `juju_model=~".*",juju_model_uuid=~".*",juju_application=~".*"`

// scopes expands each scope for a cluster.
func scopes(cluster string) *strings.Replacer {
	here := fmt.Sprintf("cluster=%q", cluster)
	job := func(name string) string { return fmt.Sprintf("%s,job=%q", here, name) }
	return strings.NewReplacer(
		"@apiserver", job("apiserver"),
		"@controllers", job("kube-controller-manager"),
		"@scheduler", job("kube-scheduler"),
		"@muster", job("muster"),
		"@state", job("kube-state-metrics"),
		"@kubelet", job("kubelet")+`,metrics_path="/metrics",`+anyCharm,
		"@cadvisor", job("kubelet")+`,metrics_path="/metrics/cadvisor",`+anyCharm,
		"@proxy", job("kube-proxy")+","+anyCharm,
		"@all", here+","+anyCharm,
		"@recorded", here,
		// The agent scrapes its machine by itself, and knows of no cluster.
		"@machine", `job=~".*node-exporter",juju_application=~".*"`,
	)
}
