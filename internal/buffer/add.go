package buffer

import (
	"fmt"
	"time"

	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/store"
)

// MaxKey is the longest key, in bytes.
const MaxKey = 1024

// CheckKey returns an ErrInvalid for a key that cannot be counted.
func CheckKey(key string) error {
	if key == "" || len(key) > MaxKey {
		return fmt.Errorf("%w: a key is 1 to %d bytes, not %d", errs.ErrInvalid, MaxKey, len(key))
	}
	return nil
}

func checkHit(key string, n int64) error {
	if n < 0 || n > ring.MaxAdd {
		return fmt.Errorf("%w: n is from 0 to 2^40, not %d", errs.ErrInvalid, n)
	}
	return CheckKey(key)
}

// Add counts n hits now. Most calls end in the first statement.
func (b *Buffer) Add(key string, n int64) error {
	e, ok := b.entries.Load(key)
	if ok && n > 0 {
		if slot := b.clock.Slot(); e.live.TryAdd(slot, n) || e.live.TryAddStriped(slot, n) {
			return nil
		}
	}
	return b.add(e, key, n, nil)
}

// AddAt counts n hits in the slot of at.
func (b *Buffer) AddAt(key string, n int64, at time.Time) error { return b.add(nil, key, n, &at) }

// add takes the key's entry if the caller has found one, which may since have been evicted.
func (b *Buffer) add(e *Entry, key string, n int64, at *time.Time) error {
	err := checkHit(key, n)
	if err == nil {
		var s *Shard
		if e != nil {
			s = b.Lock(int(e.shard))
		} else {
			s = b.Lock(store.ShardOf(key))
		}
		if e == nil || e.evicted {
			e = s.Find(key)
		}
		err = s.add(e, key, n, at)
		s.Unlock()
	}
	if err != nil {
		b.refuse(n, err)
	}
	return err
}

func (s *Shard) add(e *Entry, key string, n int64, at *time.Time) error {
	// Read under the lock, the time cannot be older than a flush that has
	// already passed this shard, which is what makes Settled exact.
	b := s.buffer
	now, slot := b.clock.Read()
	if err := b.checkTime(at, now, slot); err != nil {
		return err
	}
	if err := b.Writable(); err != nil || n == 0 {
		return err
	}
	if e != nil && at == nil && e.live.Holds(slot) {
		s.noteContention(e)
	}
	if !s.makeRoom(growth(e, key, slot, at)) {
		return b.memory.full
	}
	s.count(e, key, n, slot, at)
	return nil
}

// count records a hit that has been checked. e is nil for a new key.
func (s *Shard) count(e *Entry, key string, n, slot int64, at *time.Time) {
	if e == nil || e.evicted {
		e = s.newEntry(key)
	}
	switch b := s.buffer; {
	case at == nil:
		s.record(e, slot, n)
	case b.clockKnown.Load():
		s.Put(e, b.stampOf(*at), n)
	default:
		s.holdExplicit(e, b.clock.SlotAt(*at), n)
	}
}

// refuse reports hits that were turned away. An n that makes no sense counts as one.
func (b *Buffer) refuse(n int64, why error) {
	if n < 0 || n > ring.MaxAdd {
		n = 1
	}
	b.cfg.Refused(n, why)
}

// Hit is one element of AddAll.
type Hit struct {
	Key  string
	N    int64
	Time time.Time
}

func (h *Hit) at() *time.Time {
	if h.Time.IsZero() {
		return nil
	}
	return &h.Time
}

// AddAll counts every hit or none.
func (b *Buffer) AddAll(hits []Hit) error {
	b.lockAll()
	err := b.addAll(hits)
	b.unlockAll()
	if err != nil {
		for i := range hits {
			b.refuse(hits[i].N, err)
		}
	}
	return err
}

func (b *Buffer) addAll(hits []Hit) error {
	if err := b.Writable(); err != nil {
		return err
	}
	now, slot := b.clock.Read()
	for i := range hits {
		h := &hits[i]
		err := checkHit(h.Key, h.N)
		if err == nil {
			err = b.checkTime(h.at(), now, slot)
		}
		if err != nil {
			return fmt.Errorf("hit %d of %d: %w", i+1, len(hits), err)
		}
	}
	if !b.makeRoomForAll(hits, slot) {
		return b.memory.full
	}
	for i := range hits {
		if h := &hits[i]; h.N > 0 {
			if e, ok := b.entries.Load(h.Key); ok {
				b.shards[e.shard].count(e, h.Key, h.N, slot, h.at())
			} else {
				b.shards[store.ShardOf(h.Key)].count(nil, h.Key, h.N, slot, h.at())
			}
		}
	}
	return nil
}

func (b *Buffer) checkTime(at *time.Time, now, slot int64) error {
	switch own := b.cfg.Layout; {
	case at == nil:
	case at.After(time.Unix(ring.Lead, now)):
		return fmt.Errorf("%w: %s is over %d s ahead of the clock", errs.ErrWindow, at.Format(time.RFC3339), ring.Lead)
	case b.clock.SlotAt(*at) < own.Oldest(slot):
		return fmt.Errorf("%w: %s is older than the Retention, %v", errs.ErrWindow, at.Format(time.RFC3339), own.Retention())
	}
	return nil
}
