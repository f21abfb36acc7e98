package limit

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/node"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/limit/internal/line"
	"github.com/hitring/hitring/store"
)

// desk is what all Limiters of one Counter share: the queues of calls that wait
// for Redis, and what is known of the other servers that limit.
type desk struct {
	node     *node.Node
	buffer   *buffer.Buffer
	clock    *clock.Clock
	sender   *sender.Sender
	fleet    atomic.Pointer[fleet]
	requests sync.Pool
	lines    line.Lines[lineName, turns]
	queues   [store.Shards]queue
}

func newDesk(n *node.Node) *desk {
	d := &desk{node: n, buffer: n.Buffer(), clock: n.Buffer().Clock(), sender: n.Sender()}
	for i := range d.queues {
		d.queues[i].desk = d
	}
	return d
}

// fleet is what the last heartbeat told of the servers that run a limiter. Its
// times are Unix nanoseconds.
type fleet struct {
	limiters int64
	seenBy   int64 // from when all the others divide the slack by a number that includes this server
	trusted  int64 // until when no newcomer can have begun to use its own part
	deadline int64 // when this server drops out of the number
}

// SetRoster implements node.Limits.
func (d *desk) SetRoster(self store.Server, roster store.Roster) {
	last, now := d.fleet.Load(), self.Seen.UnixNano()
	next := &fleet{
		limiters: max(1, roster.Limiters),
		seenBy:   now,
		trusted:  now + int64(2*self.FlushInterval+time.Second),
		deadline: self.Deadline.UnixNano(),
	}
	switch {
	case last != nil && now <= last.deadline && !roster.LastSeen.IsZero():
		next.seenBy = last.seenBy
	case next.limiters > 1 || last != nil:
		// Wait out the others' trust in their old number, and one flush of what
		// they admitted by it.
		next.seenBy += int64(3*max(roster.SlowestLimiter, self.FlushInterval) + time.Second)
	}
	d.fleet.Store(next)
}

// slackServers returns how many servers share the slack, or 0 unless this one
// may use its part for all of the given time.
func (d *desk) slackServers(from, to int64) int64 {
	if f := d.fleet.Load(); f != nil && f.seenBy <= from && to <= f.trusted {
		return f.limiters
	}
	return 0
}

// limiters returns how many servers ran a limiter at the last contact.
func (d *desk) limiters() int64 {
	if f := d.fleet.Load(); f != nil {
		return f.limiters
	}
	return 1
}
