package webhook

import (
	"encoding/json"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-charm/muster/lib/keyring"
)

var (
	keyAgeDesc = prometheus.NewDesc("muster_key_age_seconds",
		"Age of the key that signs or encrypts.", []string{"key"}, nil)
	keyRotationDesc = prometheus.NewDesc("muster_key_rotation",
		"1 for a key that is being replaced: working while it waits for the units, paused while it waits for a time.", []string{"key", "step", "state"}, nil)
)

// keysFile reports each keyring.Standing in a file, as of each scrape.
type keysFile struct {
	path string
	now  func() time.Time
}

// Describe implements prometheus.Collector.
func (keysFile) Describe(out chan<- *prometheus.Desc) {
	out <- keyAgeDesc
	out <- keyRotationDesc
}

// Collect implements prometheus.Collector.
func (file keysFile) Collect(out chan<- prometheus.Metric) {
	var standings map[string]keyring.Standing
	text, _ := os.ReadFile(file.path) // A unit has none until it has a ledger.
	if json.Unmarshal(text, &standings) != nil {
		return
	}
	now := file.now()
	for key, s := range standings {
		if !s.Created.IsZero() {
			out <- prometheus.MustNewConstMetric(keyAgeDesc, prometheus.GaugeValue, now.Sub(s.Created).Seconds(), key)
		}
		state := "working"
		if now.Before(s.Resumes) {
			state = "paused"
		}
		if s.Step != "" {
			out <- prometheus.MustNewConstMetric(keyRotationDesc, prometheus.GaugeValue, 1, key, string(s.Step), state)
		}
	}
}
