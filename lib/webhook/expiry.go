package webhook

import (
	"os"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-charm/muster/lib/certs"
)

var expiryDesc = prometheus.NewDesc("muster_certificate_expiry_timestamp_seconds",
	"When a certificate that the unit uses expires.", []string{"file"}, nil)

// certificateFiles reports when each of its files expires, as of each scrape.
type certificateFiles []string

// Describe implements prometheus.Collector.
func (certificateFiles) Describe(out chan<- *prometheus.Desc) { out <- expiryDesc }

// Collect implements prometheus.Collector.
func (files certificateFiles) Collect(out chan<- prometheus.Metric) {
	for _, file := range files {
		text, _ := os.ReadFile(file) // A unit has none until its CA answers.
		if end, err := certs.Expiry(text); err == nil {
			out <- prometheus.MustNewConstMetric(expiryDesc, prometheus.GaugeValue, float64(end.Unix()), file)
		}
	}
}
