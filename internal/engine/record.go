package engine

import (
	"fmt"
	"time"

	"github.com/hitring/hitring/internal/ring"
)

// MaxKey is the longest key, in bytes.
const MaxKey = 1024

// CheckKey returns an ErrInvalid for a key that cannot be counted.
func CheckKey(key string) error {
	if key == "" || len(key) > MaxKey {
		return fmt.Errorf("%w: a key is 1 to %d bytes, not %d", ErrInvalid, MaxKey, len(key))
	}
	return nil
}

func checkHit(key string, n int64) error {
	if n < 0 || n > ring.MaxAdd {
		return fmt.Errorf("%w: n is from 0 to 2^40, not %d", ErrInvalid, n)
	}
	return CheckKey(key)
}

// Add counts n hits now. Most calls end in the first statement.
func (e *Engine) Add(key string, n int64) error {
	if ent, ok := e.entries.Load(key); ok && n > 0 {
		if slot := e.clock.Slot(); ent.tip.TryAdd(slot, n) || ent.tip.TryAddSpread(slot, n) {
			return nil
		}
	}
	return e.AddAt(key, n, nil)
}

// AddAt counts n hits in the slot of at, or now if at is nil.
func (e *Engine) AddAt(key string, n int64, at *time.Time) error {
	err := checkHit(key, n)
	if err == nil {
		s, ent := e.lockKey(key)
		// Read under the lock, the time cannot be older than a flush that has
		// already passed this shard, which is what makes Settled exact.
		now, slot := e.clock.Read()
		if err = e.checkTime(at, now, slot); err == nil {
			err = e.writable()
		}
		if err == nil && n > 0 {
			if ent != nil && at == nil && ent.tip.Holds(slot) {
				s.heatLocked(ent)
			}
			if s.hasRoomLocked(ent, key, slot, at) {
				s.recordLocked(ent, key, n, slot, at)
			} else {
				err = e.memory.full
			}
		}
		s.mu.Unlock()
	}
	if err != nil {
		e.refuse(n, err)
	}
	return err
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
func (e *Engine) AddAll(hits []Hit) error {
	e.lockAll()
	err := e.addAllLocked(hits)
	e.unlockAll()
	if err != nil {
		for i := range hits {
			e.refuse(hits[i].N, err)
		}
	}
	return err
}

func (e *Engine) addAllLocked(hits []Hit) error {
	if err := e.writable(); err != nil {
		return err
	}
	now, slot := e.clock.Read()
	var forKeys, forSlots int64
	for i := range hits {
		h := &hits[i]
		err := checkHit(h.Key, h.N)
		if err == nil {
			err = e.checkTime(h.at(), now, slot)
		}
		if err != nil {
			return fmt.Errorf("hit %d of %d: %w", i+1, len(hits), err)
		}
		if ent, ok := e.entries.Load(h.Key); ok {
			forSlots += ent.growth(slot, h.at())
		} else {
			forKeys += entryBytes(h.Key)
		}
	}
	for i := 0; !e.memory.fits(forKeys, forSlots); i++ {
		if i == len(e.shards) {
			return e.memory.full
		}
		e.shards[i].shedLocked(forKeys, forSlots)
	}
	for i := range hits {
		if h := &hits[i]; h.N > 0 {
			if ent, ok := e.entries.Load(h.Key); !ok {
				e.shardOf(h.Key).recordLocked(nil, h.Key, h.N, slot, h.at())
			} else {
				e.shards[ent.shard].recordLocked(ent, h.Key, h.N, slot, h.at())
			}
		}
	}
	return nil
}

func (e *Engine) lockAll() {
	for i := range e.shards {
		e.shards[i].mu.Lock()
	}
}

func (e *Engine) unlockAll() {
	for i := range e.shards {
		e.shards[i].mu.Unlock()
	}
}

// closeTips sends every key's next hit through the lock, and so past writable.
func (e *Engine) closeTips() {
	e.eachShard(func(s *shard) {
		for _, ent := range s.entries {
			s.dropViewLocked(ent)
			s.spillLocked(ent)
		}
	})
}

// writable returns why no hit can be taken, if that is so.
func (e *Engine) writable() error {
	if e.closed.Load() {
		return ErrClosed
	}
	if conflict := e.presence.conflict.Load(); conflict != nil {
		return *conflict
	}
	if !e.presence.serving.Load() {
		e.presence.serving.Store(true)
	}
	return nil
}

func (e *Engine) checkTime(at *time.Time, now, slot int64) error {
	switch {
	case at == nil:
	case at.After(time.Unix(ring.Lead, now)):
		return fmt.Errorf("%w: %s is over %d s ahead of the clock", ErrWindow, at.Format(time.RFC3339), ring.Lead)
	case e.clock.SlotAt(*at) <= slot-e.retention:
		return fmt.Errorf("%w: %s is older than the Retention, %v", ErrWindow, at.Format(time.RFC3339), e.cfg.Retention)
	}
	return nil
}

// recordLocked counts a hit that has been checked. ent is nil for a new key.
func (s *shard) recordLocked(ent *entry, key string, n, slot int64, at *time.Time) {
	if ent == nil || ent.evicted {
		ent = s.newEntryLocked(key)
	}
	s.queueLocked(ent)
	if at == nil {
		for !ent.tip.Add(slot, n) {
			s.spillLocked(ent)
		}
		return
	}
	slot = s.engine.clock.SlotAt(*at)
	if !s.engine.presence.synced.Load() {
		s.dateLocked(ent, slot, n)
		return
	}
	s.pendLocked(ent, slot, n)
	ent.view.add(slot, n)
}
