package node

import (
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/store"
)

// sampledMarks is how many quiet buckets each heartbeat looks at.
const sampledMarks = 8

// registryView is the Node as a membership.Server.
type registryView Node

func (n *registryView) Now() time.Time { return (*Node)(n).Now() }

func (n *registryView) FlushedUntil() time.Time { return time.Unix(0, n.sender.FlushedUntil()) }

func (n *registryView) Writes() bool { return n.buffer.Written() }

// SetClock moves the hits so far on the first sample.
func (n *registryView) SetClock(sample clock.Sample) {
	switch {
	case n.cfg.TestClock != nil:
	case !n.buffer.ClockKnown():
		n.buffer.CorrectClock(n.started, func() time.Duration {
			step := n.remote.Observe(sample)
			n.sender.StartAt(n.started + int64(step))
			return step
		})
	case n.remote.Observe(sample).Abs() > time.Millisecond:
		n.buffer.Clock().Revoke()
	}
}

func (n *registryView) SetLayout(layout, former *level.Layout) {
	if !n.buffer.Layout().Serves(layout) {
		n.auditDue.Store(true) // checking the marks also lengthens the TTLs
	}
	n.buffer.SetLayout(layout)
	if former == nil {
		return
	}
	_, now := n.buffer.Clock().Read()
	for l, bucket := range layout.Prolonged(former, now) {
		n.buffer.EachShard(func(s *buffer.Shard) { s.Outbox.Check(l, bucket) })
		n.auditDue.Store(true) // for a Close that has made its flush
		(*Node)(n).askForFlush()
	}
}

func (n *registryView) SetRoster(self store.Server, roster store.Roster, forgotten bool) {
	if forgotten {
		n.auditDue.Store(true)
		n.redis.registryForgot.Store(true)
	}
	if limits := n.limits.Load(); self.Limits && limits != nil {
		(*limits).SetRoster(self, roster)
	}
}

func (n *registryView) SetConflict(err error) {
	if err == nil {
		if old := n.conflict.Swap(nil); old != nil {
			n.buffer.Accept(*old)
		}
	} else if n.conflict.CompareAndSwap(nil, &err) {
		n.buffer.Refuse(err)
	}
}

// SampleMarks lets an idle server learn of lost data. A mark that looks low may
// have come from a replica that lags, so a flush checks it on the primary.
func (n *registryView) SampleMarks() (reads []*store.Read, compare func()) {
	var expected []int64
	// Stepping by 7 visits every shard, and every primary of a cluster within a few heartbeats.
	for i := 0; i < store.Shards && len(reads) == 0; i++ {
		n.sampled = (n.sampled + 7) % store.Shards
		s := n.buffer.Lock(n.sampled)
		for bucket, number := range s.Outbox.Sample(sampledMarks) {
			reads, expected = append(reads, &store.Read{Bucket: bucket}), append(expected, number)
		}
		s.Unlock()
	}
	return reads, func() {
		for i, r := range reads {
			if r.Err == nil && r.Mark.Number < expected[i] {
				s := n.buffer.Lock(r.Bucket.Shard)
				s.Outbox.Check(r.Bucket.Level, r.Bucket.Index)
				s.Unlock()
				(*Node)(n).askForFlush()
			}
		}
	}
}
