package engine

import (
	"time"

	"github.com/hitring/hitring/internal/ring"
)

// Stats is aggregator.Stats, which explains it.
type Stats struct {
	Accepted    int64
	Stored      int64
	Pending     int64
	Dropped     int64
	Refused     int64
	Lost        int64
	Resent      int64
	Returned    int64
	FlushErrors int64
	FlushLag    time.Duration
	ClockOffset time.Duration
	Keys        int64
	Memory      int64
}

// outcomes are the totals that can be read without walking the keys.
type outcomes struct {
	dropped, lost, resent ring.Total
}

func (o *outcomes) addLocked(s *shard) {
	o.dropped = o.dropped.Add(s.dropped).Add(s.outbox.Dropped)
	o.lost = o.lost.Add(s.outbox.Lost)
	o.resent = o.resent.Add(s.outbox.Resent)
}

func (e *Engine) outcomes() (o outcomes) {
	e.eachShard(o.addLocked)
	return o
}

// Stats adds up the shards. The reader pays: a hit touches no shared total.
func (e *Engine) Stats() Stats {
	var (
		o                          outcomes
		accepted, stored, returned ring.Total
		keys                       int
	)
	e.eachShard(func(s *shard) {
		o.addLocked(s)
		accepted, stored, returned = accepted.Add(s.accepted), stored.Add(s.outbox.Stored), returned.Add(s.returned)
		keys += len(s.entries)
		for ent := range s.queuedLocked() {
			_, n := ent.tip.Peek()
			accepted = accepted.Plus(n)
		}
	})
	e.health.mu.Lock()
	refused := e.health.refused
	e.health.mu.Unlock()
	now, _ := e.clock.Read()
	return Stats{
		Accepted:    accepted.Int64(),
		Stored:      stored.Int64(),
		Pending:     accepted.Sub(stored).Sub(o.dropped).Int64(),
		Dropped:     o.dropped.Int64(),
		Refused:     refused,
		Lost:        o.lost.Int64(),
		Resent:      o.resent.Int64(),
		Returned:    returned.Int64(),
		FlushErrors: e.health.flushErrors.Load(),
		FlushLag:    time.Duration(max(0, now-e.through())),
		ClockOffset: e.remote.Offset(),
		Keys:        int64(keys),
		Memory:      e.memory.used(),
	}
}
