package clock

import (
	"math"
	"sync/atomic"
	"time"
)

// Remote follows another machine's clock as an offset from this one's
// monotonic clock. Until the first Sample it keeps the host's time.
type Remote struct {
	start    time.Time
	skew     time.Duration
	origin   atomic.Int64  // the remote time at start
	bestTrip time.Duration // the shortest of any Sample
}

// Sample is a remote time, read at some instant between Sent and Received.
type Sample struct {
	Time           time.Time
	Sent, Received time.Time
}

// NewRemote returns a Remote that has seen no sample. Skew is added to the host's
// time, so that a simulation can give each server a clock of its own.
func NewRemote(skew time.Duration) *Remote {
	r := &Remote{start: time.Now(), skew: skew, bestTrip: math.MaxInt64}
	r.origin.Store(r.start.Add(skew).UnixNano())
	return r
}

// Now returns the remote time in Unix nanoseconds.
func (r *Remote) Now() int64 { return r.origin.Load() + int64(time.Since(r.start)) }

// Observe moves the clock just far enough to agree with s, and returns the
// step. A slow round trip proves little, and so moves little. Calls must not overlap.
func (r *Remote) Observe(s Sample) time.Duration {
	earliest := s.Time.UnixNano() - int64(s.Received.Sub(r.start))
	latest := s.Time.UnixNano() - int64(s.Sent.Sub(r.start))
	r.bestTrip = min(r.bestTrip, s.Received.Sub(s.Sent))
	old := r.origin.Load()
	origin := max(earliest, min(old, latest))
	if old-latest > latest-earliest {
		// The clock was set back. Stopping at latest would leave it ahead by the request's way there.
		origin = latest - int64(r.bestTrip)
	}
	r.origin.Store(origin)
	return time.Duration(origin - old)
}

// Offset returns how far the remote clock is ahead of the host's.
func (r *Remote) Offset() time.Duration {
	return time.Duration(r.Now()-time.Now().UnixNano()) - r.skew
}
