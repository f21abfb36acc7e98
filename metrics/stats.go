package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hitring/hitring/aggregator"
)

// statSeries maps Stats to series.
//
// A limiter's take-back is a negative hit, so it lowers whichever of Accepted,
// Stored, Dropped and Lost it ends up in. Prometheus takes any fall of a counter
// for a restart, so Accepted goes out with Returned added back, and the other
// three as gauges, each with a counter in riseSeries beside it.
var statSeries = []struct {
	name, help string
	kind       prometheus.ValueType
	value      func(aggregator.Stats) float64
}{
	{
		"hitring_accepted_hits_total", "Hits that this server took, including those that a limiter later returned.",
		prometheus.CounterValue, func(s aggregator.Stats) float64 { return float64(uint64(s.Accepted) + uint64(s.Returned)) },
	},
	{
		"hitring_returned_hits_total", "Hits that a limiter took back, after a refusal or for a refund.",
		prometheus.CounterValue, func(s aggregator.Stats) float64 { return float64(s.Returned) },
	},
	{
		"hitring_refused_hits_total", "Hits turned away at the call, for bad input, lack of memory or a closed counter.",
		prometheus.CounterValue, func(s aggregator.Stats) float64 { return float64(s.Refused) },
	},
	{
		"hitring_resent_hits_total", "Stored hits that Redis forgot and this server sent again.",
		prometheus.CounterValue, func(s aggregator.Stats) float64 { return float64(s.Resent) },
	},
	{
		"hitring_flush_errors_total", "Flushes that failed; on a cluster, one for each shard.",
		prometheus.CounterValue, func(s aggregator.Stats) float64 { return float64(s.FlushErrors) },
	},
	{
		"hitring_stored_hits", "Hits that Redis acknowledged, less take-backs.",
		prometheus.GaugeValue, func(s aggregator.Stats) float64 { return float64(s.Stored) },
	},
	{
		"hitring_pending_hits", "Hits that Redis has yet to acknowledge, less take-backs.",
		prometheus.GaugeValue, func(s aggregator.Stats) float64 { return float64(s.Pending) },
	},
	{
		"hitring_dropped_hits", "Hits that left the retention unsent or overflowed a slot, less take-backs.",
		prometheus.GaugeValue, func(s aggregator.Stats) float64 { return float64(s.Dropped) },
	},
	{
		"hitring_lost_hits", "Stored hits that Redis forgot and this server no longer holds, less take-backs.",
		prometheus.GaugeValue, func(s aggregator.Stats) float64 { return float64(s.Lost) },
	},
	{
		"hitring_flush_lag_seconds", "Age beyond which every hit of this server is in Redis.",
		prometheus.GaugeValue, func(s aggregator.Stats) float64 { return s.FlushLag.Seconds() },
	},
	{
		"hitring_clock_offset_seconds", "How far Redis's clock is ahead of this host's.",
		prometheus.GaugeValue, func(s aggregator.Stats) float64 { return s.ClockOffset.Seconds() },
	},
	{
		"hitring_degraded_decisions_total", "Decisions that this server's limiters made without Redis.",
		prometheus.CounterValue, func(s aggregator.Stats) float64 { return float64(s.Degraded) },
	},
	{
		"hitring_redis_evictions_total", "Keys of any kind that Redis has evicted since this server started.",
		prometheus.CounterValue, func(s aggregator.Stats) float64 { return float64(s.Evictions) },
	},
	{
		"hitring_redis_evicting", "1 if Redis has a memory limit and a policy that evicts keys, and 0 if not or if it does not say.",
		prometheus.GaugeValue, func(s aggregator.Stats) float64 { return map[bool]float64{true: 1}[s.Evicting] },
	},
	{
		"hitring_keys", "Keys held in this server's memory.",
		prometheus.GaugeValue, func(s aggregator.Stats) float64 { return float64(s.Keys) },
	},
	{
		"hitring_memory_bytes", "Bytes held, as counted against MaxMemory.",
		prometheus.GaugeValue, func(s aggregator.Stats) float64 { return float64(s.Memory) },
	},
}
