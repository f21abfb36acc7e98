// Package metrics exports an aggregator.Counter to Prometheus.
//
// It registers nothing by itself. Every series has the Counter's name in the
// label "counter", so the collectors of several counters can share a registry.
package metrics

import (
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hitring/hitring/aggregator"
)

// Options says what to export besides Stats. With the zero value a scrape does no I/O.
type Options struct {
	// Top is how many of the busiest keys to export, from 0 to MaxTop. Each
	// scrape then calls Counter.Top, which reads the whole window from Redis.
	// The answer is the fleet's, so ask one server for it.
	Top int

	// TopWindow is the window of those keys. The default is a minute, or the
	// nearest to it that the Counter's Resolution and Retention allow.
	TopWindow time.Duration

	// TopTimeout is how long a scrape waits for them before it goes on without.
	// The default is 2 s.
	TopTimeout time.Duration
}

// Collector is a prometheus.Collector for one Counter. It is safe for concurrent use.
type Collector struct {
	counter *aggregator.Counter
	stats   []*prometheus.Desc // one for each of statSeries
	top     *topKeys           // nil unless asked for

	mu    sync.Mutex // keeps readings in order: an old one after a new would fake a rise
	rises *rises
}

var _ prometheus.Collector = (*Collector)(nil)

// NewCollector returns a Collector for c, for the caller to register.
func NewCollector(c *aggregator.Counter, opts Options) (*Collector, error) {
	if c == nil {
		return nil, fmt.Errorf("%w: the Counter is nil", aggregator.ErrInvalid)
	}
	top, err := newTopKeys(c, opts)
	if err != nil {
		return nil, err
	}
	labels := prometheus.Labels{"counter": c.Info().Name}
	collector := &Collector{counter: c, rises: newRises(labels), top: top}
	for _, series := range statSeries {
		collector.stats = append(collector.stats, prometheus.NewDesc(series.name, series.help, nil, labels))
	}
	return collector, nil
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range c.stats {
		descs <- desc
	}
	c.rises.describe(descs)
	if c.top != nil {
		c.top.describe(descs)
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(metrics chan<- prometheus.Metric) {
	c.mu.Lock()
	stats := c.counter.Stats() // before Top, whose flush would hide what is pending
	risen := c.rises.update(stats)
	c.mu.Unlock()
	for _, metric := range risen {
		metrics <- metric
	}
	for i, series := range statSeries {
		metrics <- prometheus.MustNewConstMetric(c.stats[i], series.kind, series.value(stats))
	}
	if c.top != nil {
		c.top.collect(metrics)
	}
}
