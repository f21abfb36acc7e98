package clock

import (
	"sync/atomic"
	"time"
)

// Remote follows another machine's clock as an offset from this one's
// monotonic clock. Until the first Sample it keeps the host's time.
type Remote struct {
	start  time.Time
	origin atomic.Int64 // the remote time at start
}

// Sample is a remote time, read at some instant between Sent and Received.
type Sample struct {
	Time           time.Time
	Sent, Received time.Time
}

// NewRemote returns a Remote that has seen no sample.
func NewRemote() *Remote {
	r := &Remote{start: time.Now()}
	r.origin.Store(r.start.UnixNano())
	return r
}

// Now returns the remote time in Unix nanoseconds.
func (r *Remote) Now() int64 { return r.origin.Load() + int64(time.Since(r.start)) }

// Observe moves the clock just far enough to agree with s, and returns the
// step. A slow round trip proves little, and so moves little.
func (r *Remote) Observe(s Sample) time.Duration {
	earliest := s.Time.UnixNano() - int64(s.Received.Sub(r.start))
	latest := s.Time.UnixNano() - int64(s.Sent.Sub(r.start))
	old := r.origin.Load()
	origin := max(old, earliest)
	if old > latest {
		// Most of a slow round trip, such as dialling, comes before the reading.
		origin = earliest
	}
	r.origin.Store(origin)
	return time.Duration(origin - old)
}

// Offset returns how far the remote clock is ahead of the host's.
func (r *Remote) Offset() time.Duration { return time.Duration(r.Now() - time.Now().UnixNano()) }
