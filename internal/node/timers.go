package node

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/health"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/store"
)

const (
	// A flush comes this long after a second's end: late enough for that second
	// to go out whole, and spread so that a fleet does not arrive as one.
	minFlushDelay, maxFlushDelay = 2 * time.Millisecond, 20 * time.Millisecond

	// upkeepDelay puts the refresh of views just after the fleet's flushes.
	upkeepDelay = 150 * time.Millisecond

	// stalled is the age at which a round trip may be on a connection that has gone silent.
	stalled = time.Second
)

// chore is work for Redis that the timers start, and that runs once at a time.
type chore struct {
	since atomic.Pointer[time.Time]
}

func (c *chore) start(work func()) {
	if now := time.Now(); c.since.CompareAndSwap(nil, &now) {
		go func() {
			defer c.since.Store(nil)
			work()
		}()
	}
}

func (c *chore) age() time.Duration {
	if since := c.since.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// run keeps the node's rhythm until Close. It never waits for Redis.
func (n *Node) run(flushDelay time.Duration) {
	var beating, watching chore
	beat := func(after *sender.Flush) {
		beating.start(func() {
			if after != nil {
				// A shard that is stuck must not make the whole server look dead.
				ctx, cancel := context.WithTimeout(context.Background(), max(n.cfg.FlushInterval/2, time.Second/2))
				_ = after.Wait(ctx) // the flush reports its own outcome
				cancel()
			}
			n.heartbeat(context.Background())
		})
	}
	if n.buffer.Written() {
		beat(nil)
	}
	flushes, upkeep := n.newCadence(n.cfg.FlushInterval, flushDelay), n.newCadence(time.Second, upkeepDelay)
	defer flushes.timer.Stop()
	defer upkeep.timer.Stop()
	for {
		select {
		case <-n.stop:
			return
		case <-flushes.timer.C:
			flushes.advance()
			beat(n.flush(false))
			if n.cfg.FlushInterval < time.Second {
				n.cache.Refresh()
			}
		case <-n.flushSoon:
			n.buffer.EachShard((*buffer.Shard).TrimLog)
			n.flush(false)
		case <-upkeep.timer.C:
			upkeep.advance()
			n.upkeep()
			if !n.member.Joined() {
				beat(nil)
			} else if n.redis.due() {
				watching.start(func() { n.heartbeat(context.Background()) })
			}
			if max(n.sender.LongestWait(), n.reader.LongestWait(), beating.age()-time.Second/2) > stalled {
				go n.replaceSilentConnections()
			}
		}
	}
}

// flush returns nil if Redis has never answered, and there is nothing to wait for.
func (n *Node) flush(audit bool) *sender.Flush {
	now := n.Now()
	if n.member.Joined() || n.sender.Accepted() || !n.buffer.Empty() {
		return n.sender.Flush(audit)
	}
	if n.cfg.TestClock != nil {
		n.sender.StartAt(now.UnixNano())
	}
	return nil
}

func (n *Node) askForFlush() {
	select {
	case n.flushSoon <- struct{}{}:
	default:
	}
}

// heartbeat joins if need be, reports to the registry, and looks at the primaries when that is due.
func (n *Node) heartbeat(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, store.TripTimeout)
	defer cancel()
	rollbacks := n.rollbacksSoFar()
	err := n.member.Heartbeat(ctx)
	if n.closed.Load() {
		return
	}
	if n.health.Heartbeat(err); err == nil {
		n.watchRedis(ctx, rollbacks)
	}
}

func (n *Node) upkeep() {
	n.buffer.EachShard((*buffer.Shard).Sweep)
	if n.auditDue.Swap(false) {
		n.flush(true)
	}
	for shard := range store.Shards {
		if n.member.Limits() && n.sender.Failure(shard) != nil {
			n.sender.Probe(shard)
		}
	}
	n.cache.Refresh()
	n.review(false)
}

func (n *Node) replaceSilentConnections() {
	ctx, cancel := context.WithTimeout(context.Background(), stalled)
	defer cancel()
	n.cfg.Store.ExerciseIdle(ctx)
}

// review logs the losses and repairs since it was last called.
func (n *Node) review(final bool) {
	n.reviewMu.Lock()
	defer n.reviewMu.Unlock()
	totals := n.buffer.Totals(false)
	n.health.Reach(health.Resent, totals.Resent)
	n.health.Reach(health.Lost, totals.Lost)
	n.health.Reach(health.Dropped, totals.Dropped)
	n.health.Review(final)
}
