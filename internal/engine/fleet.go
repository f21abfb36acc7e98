package engine

import (
	"context"
	"time"

	"github.com/hitring/hitring/store"
)

// fleet is what the last beat told of the servers that run a limiter. Its times
// are Unix nanoseconds.
type fleet struct {
	limiters int64
	seenBy   int64 // from when all the others divide the slack by a number that includes this server
	trusted  int64 // until when no newcomer can have begun to use its own part
	deadline int64 // when this server drops out of the number
}

func (f *fleet) counts(now int64) bool { return f != nil && now <= f.deadline }

// next returns the fleet after a beat. The receiver is nil for the first.
func (f *fleet) next(self store.Server, roster store.Roster) *fleet {
	now := self.Seen.UnixNano()
	next := &fleet{
		limiters: max(1, roster.Limiters),
		seenBy:   now,
		trusted:  now + int64(2*self.FlushInterval+time.Second),
		deadline: self.Deadline.UnixNano(),
	}
	switch {
	case f.counts(now) && !roster.LastSeen.IsZero():
		next.seenBy = f.seenBy
	case next.limiters > 1 || f != nil:
		// Wait out the others' trust in their old number, and one flush of what
		// they admitted by it.
		next.seenBy += int64(3*max(roster.SlowestLimiter, self.FlushInterval) + time.Second)
	}
	return next
}

// slackServers returns how many servers share the slack, or 0 unless this one
// may use its part for all of the given time.
func (p *presence) slackServers(from, to int64) int64 {
	if f := p.fleet.Load(); f != nil && f.seenBy <= from && to <= f.trusted {
		return f.limiters
	}
	return 0
}

// Limiters returns how many servers ran a limiter at the last contact.
func (e *Engine) Limiters() int64 {
	if f := e.presence.fleet.Load(); f != nil {
		return f.limiters
	}
	return 1
}

// Limit enters this server among those that share limits.
func (e *Engine) Limit() {
	if !e.presence.limiting.Swap(true) {
		e.presence.serving.Store(true)
		go e.announce(context.Background())
	}
}
