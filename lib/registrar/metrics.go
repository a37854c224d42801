package registrar

import (
	"github.com/juju/errors"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-charm/muster/lib/claim"
)

var (
	membersDesc = prometheus.NewDesc("muster_joined_nodes",
		"Nodes that hold a name by a claim, by pool.", []string{"pool"}, nil)
	followingDesc = prometheus.NewDesc("muster_joins_open",
		"1 while this unit follows the claims, and so lets machines join and renew.", nil, nil)
	issuedDesc = prometheus.NewDesc("muster_join_token_issued_timestamp_seconds",
		"When a join token that expires, and has no successor, was made.", []string{"pool", "token_id"}, nil)
	expiryDesc = prometheus.NewDesc("muster_join_token_expiry_timestamp_seconds",
		"When a join token that has no successor expires.", []string{"pool", "token_id"}, nil)
)

func newRefusals() *prometheus.CounterVec {
	refusals := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_join_refusals_total", Help: "Requests of joining and joined machines that were refused, by cause.",
	}, []string{"cause"})
	for _, cause := range claim.Causes {
		refusals.WithLabelValues(string(cause))
	}
	return refusals
}

// Count notes err in the metrics if it is a claim.Refusal.
func (r *Registrar) Count(err error) {
	if refusal, ok := errors.AsType[claim.Refusal](err); ok {
		r.refusals.WithLabelValues(string(refusal.Cause)).Inc()
	}
}

// Describe implements prometheus.Collector.
func (r *Registrar) Describe(out chan<- *prometheus.Desc) {
	r.refusals.Describe(out)
	for _, desc := range []*prometheus.Desc{membersDesc, followingDesc, issuedDesc, expiryDesc} {
		out <- desc
	}
}

// Collect implements prometheus.Collector. A cluster that has had no join token reports nothing.
func (r *Registrar) Collect(out chan<- prometheus.Metric) {
	v, begun := r.view()
	if !begun {
		return
	}
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	r.refusals.Collect(out)
	members := map[string]int64{}
	for id, terms := range v.JoinTokens {
		members[terms.Pool] = 0
		if !terms.Expires.IsZero() && !terms.Superseded {
			gauge(issuedDesc, terms.Issued.Unix(), terms.Pool, id)
			gauge(expiryDesc, terms.Expires.Unix(), terms.Pool, id)
		}
	}
	var open int64
	r.mu.RLock()
	for _, m := range r.book.members {
		if !v.ends(m) {
			members[m.Pool]++
		}
	}
	if !r.book.following.IsZero() {
		open = 1
	}
	r.mu.RUnlock()
	gauge(followingDesc, open)
	for pool, count := range members {
		gauge(membersDesc, count, pool)
	}
}
