package relations

import (
	"strings"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/cosagent"
	"github.com/muster-charm/muster/templates"
)

func offerMetrics(u *reactive.Unit, l *identity.Ledger, own ledger.Tokens, node string) error {
	bag, err := cosagent.Config{
		Model: u.Env.ModelName, ModelUUID: u.Env.ModelUUID, Application: u.Env.Application(),
		Node: node, Cluster: l.ClusterName,
		Token:      own[identity.Metrics],
		Targets:    scrapeTargets(u.Host.Ports),
		AlertRules: templates.AlertRules,
	}.Bag()
	if err != nil {
		return err
	}
	return offer(u, cosagent.Endpoint, bag)
}

// scrapeTargets lists the metrics pages of a unit, under the job labels that
// the Kubernetes dashboards expect.
func scrapeTargets(ports host.Ports) []cosagent.Target {
	targets := []cosagent.Target{
		{Name: "apiserver", Port: ports.APIServer, Path: "/metrics", TLS: true},
		{Name: "kube-proxy", Port: ports.ProxyMetrics, Path: "/metrics"},
		{Name: "kube-scheduler", Port: ports.Scheduler, Path: "/metrics", TLS: true},
		{Name: "kube-controller-manager", Port: ports.ControllerManager, Path: "/metrics", TLS: true},
	}
	for _, page := range []string{"/metrics", "/metrics/resource", "/metrics/cadvisor", "/metrics/probes"} {
		name := "kubelet" + strings.ReplaceAll(page, "/", "-")
		targets = append(targets, cosagent.Target{Name: name, Job: "kubelet", Port: ports.Kubelet, Path: page, TLS: true})
	}
	return append(targets, cosagent.Target{Name: "muster", Port: ports.Metrics, Path: "/metrics"})
}
