// Package fleet knows how many servers run a limiter, and when this one may rely on that.
package fleet

import (
	"sync/atomic"
	"time"

	"github.com/hitring/hitring/store"
)

// Fleet is safe for concurrent use. Its zero value knows of no other server.
type Fleet struct{ latest atomic.Pointer[count] }

// count is what the last heartbeat told of the servers that run a limiter. Its
// times are Unix nanoseconds.
type count struct {
	limiters int64
	seenBy   int64 // from when all the others divide the slack by a number that includes this server
	trusted  int64 // until when no newcomer can have begun to use its own part
	deadline int64 // when this server drops out of the number
}

// SetRoster implements node.Limits.
func (f *Fleet) SetRoster(self store.Server, roster store.Roster) {
	last, now := f.latest.Load(), self.Seen.UnixNano()
	next := &count{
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
	f.latest.Store(next)
}

// SlackServers returns how many servers share the slack, or 0 unless this one
// may use its part for all of the given time.
func (f *Fleet) SlackServers(from, to int64) int64 {
	if c := f.latest.Load(); c != nil && c.seenBy <= from && to <= c.trusted {
		return c.limiters
	}
	return 0
}

// Limiters returns how many servers ran a limiter at the last contact.
func (f *Fleet) Limiters() int64 {
	if c := f.latest.Load(); c != nil {
		return c.limiters
	}
	return 1
}
