package metrics

import (
	"context"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hitring/hitring/limit"
)

// Decisions is a prometheus.Collector of a Limiter's decisions. Its Observe method
// goes in limit.Config, of one Limiter or of many. It is safe for concurrent use.
type Decisions struct {
	total   *prometheus.CounterVec
	latency prometheus.Histogram

	// The series of total, so that Observe looks nothing up.
	allowed, refused byDegraded
	failed           prometheus.Counter
}

type byDegraded struct{ usual, degraded prometheus.Counter }

var _ prometheus.Collector = (*Decisions)(nil)

// NewDecisions returns a Decisions for the caller to register. Its series have the
// given name in the label "limiter".
func NewDecisions(limiter string) *Decisions {
	labels := prometheus.Labels{"limiter": limiter}
	m := &Decisions{
		total: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "hitring_decisions_total", Help: "Calls of a limiter, by their outcome and by whether it was reached without Redis.", ConstLabels: labels,
		}, []string{"outcome", "degraded"}),
		latency: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "hitring_decision_duration_seconds", Help: "How long decisions waited for Redis; 0 for those from memory.", ConstLabels: labels,
			Buckets: []float64{0, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5},
		}),
	}
	series := func(outcome string, degraded bool) prometheus.Counter {
		return m.total.WithLabelValues(outcome, strconv.FormatBool(degraded))
	}
	m.allowed = byDegraded{series("allowed", false), series("allowed", true)}
	m.refused = byDegraded{series("refused", false), series("refused", true)}
	m.failed = series("error", false)
	return m
}

// Observe counts one outcome. The key is left out, since there is no bound on keys.
func (m *Decisions) Observe(_ context.Context, _ string, d limit.Decision, err error) {
	if err != nil {
		m.failed.Inc()
		return
	}
	series := m.refused
	if d.Allowed {
		series = m.allowed
	}
	if d.Degraded {
		series.degraded.Inc()
	} else {
		series.usual.Inc()
	}
	m.latency.Observe(d.Latency.Seconds())
}

// Describe implements prometheus.Collector.
func (m *Decisions) Describe(descs chan<- *prometheus.Desc) {
	m.total.Describe(descs)
	m.latency.Describe(descs)
}

// Collect implements prometheus.Collector.
func (m *Decisions) Collect(metrics chan<- prometheus.Metric) {
	m.total.Collect(metrics)
	m.latency.Collect(metrics)
}
