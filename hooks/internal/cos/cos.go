// Package cos tells a Grafana agent what to scrape on this unit, and gives it
// the cluster's rules and dashboards.
package cos

import (
	"fmt"
	"strings"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/monitoring"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/cosagent"
	"github.com/muster-charm/muster/lib/state"
)

// Feature is the handler of the cos-agent relation.
type Feature struct{}

// Handlers implements reactive.Feature.
func (Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{phase.Offer: {{
		Name: "offer-cos-agent", When: reactive.All(model.Staying, model.HasRelation(cosagent.Endpoint)),
		Run: reactive.With3(ledger.Current, ledger.OwnTokens, model.NodeName, offer),
	}, {
		// The metrics are there for any scraper, so this needs no relation.
		Name: "describe-keys", Run: reactive.With(ledger.Keys, describeKeys),
	}}}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }

func describeKeys(u *reactive.Unit, ring keyring.Ring) error {
	return state.Record[map[keyring.Name]keyring.Standing]{Path: host.KeysFile}.Save(u.Host, ring.Standings())
}

func offer(u *reactive.Unit, l *identity.Ledger, own ledger.Tokens, node string) error {
	config := cosagent.Config{
		Model: u.Env.ModelName, ModelUUID: u.Env.ModelUUID, Application: u.Env.Application(),
		Node: node, Cluster: l.ClusterName, Token: own[identity.Metrics], Targets: unitTargets(u.Host.Ports),
	}
	if leader, err := u.Juju.IsLeader(); err != nil {
		return err
	} else if leader {
		config.Targets = append(config.Targets, stateMetrics("kube-state-metrics", 8080, u.Host.Ports), stateMetrics("kube-state-metrics-telemetry", 8081, u.Host.Ports))
	}
	raw, err := model.RawOptions(u)
	if err != nil {
		return err
	}
	// The agent takes these from whichever unit it finds first, so each gives them.
	if config.Rules, err = monitoring.Rules(l.ClusterName, raw.EnableMetrics); err != nil {
		return err
	}
	if config.Dashboards, err = monitoring.Dashboards(); err != nil {
		return err
	}
	bag, err := config.Bag()
	if err != nil {
		return err
	}
	return model.EachRelation(u, cosagent.Endpoint, func(id hooktool.RelationID) error {
		_, err := u.Juju.UpdateUnitBag(id, bag)
		return err
	})
}

// unitTargets lists the metrics pages of a unit, under the job labels that the
// workers use too.
func unitTargets(ports host.Ports) []cosagent.Target {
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

// stateMetrics is a port of kube-state-metrics, whoever runs it, through the API server's proxy.
func stateMetrics(name string, port int, ports host.Ports) cosagent.Target {
	return cosagent.Target{
		Name: name, Job: "kube-state-metrics", Port: ports.APIServer, TLS: true, ClusterWide: true,
		Path: fmt.Sprintf("/api/v1/namespaces/kube-system/services/kube-state-metrics:%d/proxy/metrics", port),
	}
}
