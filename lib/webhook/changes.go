package webhook

import (
	"encoding/json"
	"os"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-charm/muster/lib/rollout"
)

var (
	undoneDesc = prometheus.NewDesc("muster_change_undone",
		"1 for a service that runs without a change that it did not start with.", []string{"service"}, nil)
	pendingDesc = prometheus.NewDesc("muster_restart_pending",
		"1 while the unit waits for its turn to restart, or holds it.", nil, nil)
)

// changesFile reports the rollout.Standing in a file, as of each scrape.
type changesFile string

// Describe implements prometheus.Collector.
func (changesFile) Describe(out chan<- *prometheus.Desc) {
	out <- undoneDesc
	out <- pendingDesc
}

// Collect implements prometheus.Collector.
func (file changesFile) Collect(out chan<- prometheus.Metric) {
	var standing rollout.Standing
	text, _ := os.ReadFile(string(file)) // There is none while there is nothing to tell.
	if json.Unmarshal(text, &standing) != nil {
		return
	}
	for _, service := range slices.Compact(slices.Sorted(slices.Values(standing.Undone))) {
		out <- prometheus.MustNewConstMetric(undoneDesc, prometheus.GaugeValue, 1, service)
	}
	if standing.Pending {
		out <- prometheus.MustNewConstMetric(pendingDesc, prometheus.GaugeValue, 1)
	}
}
