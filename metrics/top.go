package metrics

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hitring/hitring/aggregator"
)

// MaxTop is the most keys that a Collector exports. Each is a series of its own.
const MaxTop = 1000

// topKeys exports the busiest keys. It remembers none between scrapes, so a key
// that drops out leaves no series behind.
type topKeys struct {
	counter         *aggregator.Counter
	n               int
	window, timeout time.Duration
	hits, up        *prometheus.Desc
}

// newTopKeys checks the options, and returns nil if they ask for no keys.
func newTopKeys(c *aggregator.Counter, opts Options) (*topKeys, error) {
	switch {
	case opts.Top < 0 || opts.Top > MaxTop:
		return nil, fmt.Errorf("%w: Top is %d, and must be from 0 to %d", aggregator.ErrInvalid, opts.Top, MaxTop)
	case opts.TopTimeout < 0:
		return nil, fmt.Errorf("%w: TopTimeout is %v, and must not be negative", aggregator.ErrInvalid, opts.TopTimeout)
	case opts.Top == 0:
		return nil, nil
	}
	info := c.Info()
	window := cmp.Or(opts.TopWindow, min(max(time.Minute, info.Resolution), info.Retention))
	if err := c.CheckWindow(window); err != nil {
		return nil, fmt.Errorf("the TopWindow: %w", err)
	}
	labels := prometheus.Labels{"counter": info.Name, "window": fmt.Sprintf("%ds", window/time.Second)}
	return &topKeys{
		counter: c,
		n:       opts.Top,
		window:  window,
		timeout: cmp.Or(opts.TopTimeout, 2*time.Second),
		hits:    prometheus.NewDesc("hitring_top_key_hits", "The fleet's hits in the window, for the busiest keys.", []string{"key"}, labels),
		up:      prometheus.NewDesc("hitring_top_up", "1 if this scrape read the busiest keys from Redis, and 0 if not.", nil, labels),
	}, nil
}

func (t *topKeys) describe(descs chan<- *prometheus.Desc) {
	descs <- t.hits
	descs <- t.up
}

// collect reports a failure as a value. An invalid metric would fail the whole
// scrape, just when the other series matter most.
func (t *topKeys) collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), t.timeout)
	defer cancel()
	entries, err := t.counter.Top(ctx, t.window, t.n)
	if err != nil {
		metrics <- prometheus.MustNewConstMetric(t.up, prometheus.GaugeValue, 0)
		return
	}
	metrics <- prometheus.MustNewConstMetric(t.up, prometheus.GaugeValue, 1)
	for _, entry := range entries {
		metrics <- prometheus.MustNewConstMetric(t.hits, prometheus.GaugeValue, float64(entry.Count), keyLabel(entry.Key))
	}
}

// keyLabel returns the inside of a key's Go string literal. That is always valid
// UTF-8, as a label must be, and no two keys share one.
func keyLabel(key string) string {
	quoted := strconv.Quote(key)
	return quoted[1 : len(quoted)-1]
}
