package engine

import (
	"github.com/hitring/hitring/store"
)

// sampledMarks is how many quiet buckets each beat looks at.
const sampledMarks = 8

// sampleMarks adds reads of a few marks to a beat, so that an idle server still
// learns of lost data. It returns the batch number that each should be at.
func (e *Engine) sampleMarks(b *store.Beat) (expected []int64) {
	// Stepping by 7 visits every shard, and every primary of a cluster within a few beats.
	for range store.Shards {
		e.presence.beats++
		s := &e.shards[e.presence.beats*7%store.Shards]
		s.mu.Lock()
		for bucket, number := range s.outbox.Sample(sampledMarks) {
			b.Reads, expected = append(b.Reads, &store.Read{Bucket: bucket}), append(expected, number)
		}
		s.mu.Unlock()
		if len(expected) > 0 {
			break
		}
	}
	return expected
}

// compareMarks has the lanes check any mark that looks low. It may have come
// from a replica that lags, and only the primary's proves a rollback.
func (e *Engine) compareMarks(reads []*store.Read, expected []int64) {
	for i, r := range reads {
		if r.Err == nil && r.Mark.Number < expected[i] {
			s := &e.shards[r.Bucket.Shard]
			s.mu.Lock()
			s.outbox.Check(r.Bucket.Index)
			s.mu.Unlock()
			s.lane.flush(false)
		}
	}
}
