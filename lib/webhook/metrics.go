package webhook

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/muster-charm/muster/lib/registrar"
)

var (
	tokensDesc = prometheus.NewDesc("muster_tokens",
		"Tokens that this unit knows, by application and state.", []string{"application", "state"}, nil)
	oldestDesc = prometheus.NewDesc("muster_oldest_token_age_seconds",
		"Age of the oldest token that is still accepted.", []string{"application"}, nil)
	generationDesc = prometheus.NewDesc("muster_generation",
		"Generation of the ledger that this unit serves.", nil, nil)
	failedReloadsDesc = prometheus.NewDesc("muster_failed_reloads_total",
		"Reloads that found the token file or the guard damaged.", nil, nil)
	laggingDesc = prometheus.NewDesc("muster_lagging_units",
		"Control-plane units that serve an old generation.", nil, nil)
)

// metrics counts reviews, and describes the store at each scrape. No label
// takes its value from a request.
type metrics struct {
	store   *Store
	reviews map[result]prometheus.Counter
	handler http.Handler
}

func newMetrics(store *Store, others ...prometheus.Collector) *metrics {
	reviews := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_reviews_total", Help: "TokenReviews answered, by result.",
	}, []string{"result"})
	m := &metrics{store: store, reviews: map[result]prometheus.Counter{}}
	for _, r := range []result{accepted, unknown, expired, revoked, malformed, forwardAccepted, forwardRefused, forwardFailed} {
		m.reviews[r] = reviews.WithLabelValues(string(r))
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, reviews, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(others...)
	const concurrentScrapes = 4
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: concurrentScrapes, DisableCompression: true})
	return m
}

func (m *metrics) count(r result) { m.reviews[r].Inc() }

// Describe implements prometheus.Collector.
func (*metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{tokensDesc, oldestDesc, generationDesc, failedReloadsDesc, laggingDesc} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	tokens, now := m.store.tokens.get(), m.store.config.Now()
	type group struct{ application, state string }
	counts, oldest := map[group]int{}, map[string]time.Duration{}
	count := func(application, state string, issued time.Time) {
		counts[group{application, state}]++
		if state != StateExpired && !issued.IsZero() {
			oldest[application] = max(oldest[application], now.Sub(issued))
		}
	}
	dead := m.store.currentRevocations()
	for _, e := range tokens.entries {
		if !anyHas(dead, e.id, e.hash) {
			count(e.application(), tokens.judge.standing(e.id, e.expires.time(), now), e.issued.time())
		}
	}
	m.store.members.EachToken(func(_, pool string, state registrar.State, issued time.Time) { count(pool, string(state), issued) })
	for g, n := range counts {
		gauge(tokensDesc, float64(n), g.application, g.state)
	}
	for application, age := range oldest {
		gauge(oldestDesc, age.Seconds(), application)
	}
	gauge(generationDesc, float64(tokens.judge.generation))
	gauge(laggingDesc, float64(len(tokens.judge.lagging)))
	out <- prometheus.MustNewConstMetric(failedReloadsDesc, prometheus.CounterValue, float64(m.store.failedReloads.Load()))
}
