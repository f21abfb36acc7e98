package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hitring/hitring/aggregator"
)

// riseSeries are counters for the totals that a take-back can lower. A gauge's
// name plus "_total" would not do: in OpenMetrics the two would be one family.
var riseSeries = [...]struct {
	name, help string
	value      func(aggregator.Stats) int64
}{
	{"hitring_hits_stored_total", "The sum of the rises of hitring_stored_hits.", func(s aggregator.Stats) int64 { return s.Stored }},
	{"hitring_hits_dropped_total", "The sum of the rises of hitring_dropped_hits.", func(s aggregator.Stats) int64 { return s.Dropped }},
	{"hitring_hits_lost_total", "The sum of the rises of hitring_lost_hits.", func(s aggregator.Stats) int64 { return s.Lost }},
}

// rises adds up how far each of riseSeries has risen from one reading to the next.
type rises struct {
	started prometheus.Metric
	series  [len(riseSeries)]struct {
		desc *prometheus.Desc
		last int64
		sum  float64
	}
}

func newRises(labels prometheus.Labels) *rises {
	started := prometheus.NewDesc("hitring_start_time_seconds", "The Unix time at which this collector was made.", nil, labels)
	r := &rises{started: prometheus.MustNewConstMetric(started, prometheus.GaugeValue, float64(time.Now().Unix()))}
	for i, series := range riseSeries {
		r.series[i].desc = prometheus.NewDesc(series.name, series.help, nil, labels)
	}
	return r
}

func (r *rises) describe(descs chan<- *prometheus.Desc) {
	descs <- r.started.Desc()
	for i := range r.series {
		descs <- r.series[i].desc
	}
}

// update takes the next reading, and returns the metrics as of it.
func (r *rises) update(stats aggregator.Stats) []prometheus.Metric {
	metrics := []prometheus.Metric{r.started}
	for i := range r.series {
		s, value := &r.series[i], riseSeries[i].value(stats)
		s.sum += float64(max(0, value-s.last))
		s.last = value
		metrics = append(metrics, prometheus.MustNewConstMetric(s.desc, prometheus.CounterValue, s.sum))
	}
	return metrics
}
