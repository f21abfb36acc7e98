package aggregator

import (
	"time"

	"github.com/hitring/hitring/internal/health"
	"github.com/hitring/hitring/internal/ring"
)

// Stats accounts for this server's hits. Accepted = Stored + Pending + Dropped.
type Stats struct {
	Accepted int64 // taken, less Returned
	Stored   int64 // acknowledged by Redis
	Pending  int64 // not yet acknowledged
	Dropped  int64 // left Retention unsent, or overflowed a slot

	Refused  int64 // turned away at the call, or not counted by a limiter for lack of memory
	Lost     int64 // stored, then forgotten by Redis, and no longer held here
	Resent   int64 // stored, then forgotten by Redis, and sent again
	Returned int64 // taken back by a limiter, after a refusal or for a Refund

	FlushErrors int64         // flushes that failed; on a cluster, once for each shard
	FlushLag    time.Duration // every hit older than this is in Redis
	ClockOffset time.Duration // how far Redis's clock is ahead of the host's
	Keys        int64         // held in memory
	Memory      int64         // bytes held, as counted against MaxMemory

	Degraded int64 // decisions that limiters made without Redis

	// These stay zero where Redis does not allow INFO.
	Evicting  bool  // Redis has a memory limit, and a policy that evicts keys
	Evictions int64 // keys of any kind that Redis has evicted since this Counter started
}

// Stats does no I/O. It takes time in proportion to the keys with unflushed hits.
func (c *Counter) Stats() Stats {
	n := c.node()
	t, troubles := n.Buffer().Totals(true), n.Health()
	return Stats{
		Accepted: t.Accepted, Stored: t.Stored, Pending: t.Pending, Dropped: t.Dropped,
		Lost: t.Lost, Resent: t.Resent, Returned: t.Returned, Keys: t.Keys, Memory: t.Memory,
		Refused:     ring.Plus(troubles.Total(health.Refused), troubles.Total(health.RefusedForMemory)),
		FlushErrors: n.Sender().FlushErrors(),
		FlushLag:    max(0, n.Now().Sub(time.Unix(0, n.Sender().FlushedUntil()))),
		ClockOffset: n.ClockOffset(),
		Degraded:    troubles.Total(health.Degraded),
		Evicting:    n.Evicting(),
		Evictions:   troubles.Total(health.Evicted),
	}
}
