package buffer

import (
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/ring"
)

// Totals account for the hits, as aggregator.Stats explains.
type Totals struct {
	Accepted, Stored, Pending, Dropped int64
	Lost, Resent, Returned             int64
	Keys, Memory                       int64
}

// Totals adds up the shards. The reader pays: a hit touches no shared total.
// Without live, it does not walk the keys, and Accepted and Pending may be short.
func (b *Buffer) Totals(live bool) (t Totals) {
	var (
		accepted, stored, dropped, returned ring.Total
		lost, resent                        [level.Fine]ring.Total
	)
	b.EachShard(func(s *Shard) {
		o := s.Outbox
		accepted, stored, returned = accepted.Add(s.accepted), stored.Add(o.Stored), returned.Add(s.returned)
		dropped = dropped.Add(s.dropped).Add(o.Dropped)
		for l := range lost {
			lost[l], resent[l] = lost[l].Add(o.Lost[l]), resent[l].Add(o.Resent[l])
		}
		t.Keys += int64(len(s.entries))
		if live {
			for e := range s.Unsealed() {
				_, n := e.live.Peek()
				accepted = accepted.Plus(n)
			}
		}
	})
	t.Accepted, t.Stored, t.Dropped, t.Returned = accepted.Int64(), stored.Int64(), dropped.Int64(), returned.Int64()
	t.Pending, t.Memory = accepted.Sub(stored).Sub(dropped).Int64(), b.memory.used()
	t.Lost, t.Resent = worst(lost), worst(resent)
	return t
}

// worst counts a hit once, though Redis may have forgotten it on several levels.
func worst(byLevel [level.Fine]ring.Total) (n int64) {
	for _, total := range byLevel {
		if t := total.Int64(); t != 0 && (n == 0 || t > n) {
			n = t
		}
	}
	return n
}

// Empty reports whether there is nothing to send or to check.
func (b *Buffer) Empty() (empty bool) {
	empty = true
	b.EachShard(func(s *Shard) { empty = empty && len(s.due)+len(s.dirty)+len(s.Outbox.Due()) == 0 })
	return empty
}
