package engine

import (
	"iter"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/store"
)

// shard is this server's state for the keys of one Redis shard.
//
// An unflushed hit is in exactly one place: its entry's tip, the entry's
// pending ring, or a batch in the outbox. It moves only under mu, so whoever
// holds mu sees it once.
type shard struct {
	engine *Engine
	index  int
	lane   *lane

	mu       sync.Mutex
	entries  []*entry // oldest first
	dirty    []*entry // written since the lane's last round began
	due      []*entry // to be sealed in the current round
	outbox   *outbox.Outbox
	builders builders
	watch    watch
	glances  uint8
	answers  uint16 // how often Redis has taken what was sealed; it may wrap

	// dated holds AddAt's hits until Redis's clock is known, apart from the
	// hits that will then be shifted.
	dated map[*entry]*ring.Slots

	grown   int64       // bytes taken by hits since the last round began
	hasIdle atomic.Bool // eviction might free something

	accepted ring.Total // net of what was returned, and without the tips
	returned ring.Total
	dropped  ring.Total
}

// entry is one key, in one cache line. All but the tip's TryAdds needs the shard's lock.
type entry struct {
	tip     ring.Tip
	key     string
	pending *ring.Slots // nil while the tip has sufficed
	view    *View
	awaits  uint16 // the shard's answer that its last sealed hits wait for
	shard   uint8  // its index
	core    uint8  // the last to use up the tip's allowance
	heat    uint8
	queued  bool  // in dirty or due
	idle    uint8 // sweeps since it last was
	evicted bool
}

func (s *shard) init(e *Engine, index int, l *lane) {
	s.engine, s.index, s.lane = e, index, l
	s.outbox = outbox.New(index, &e.memory.batches)
	l.shards = append(l.shards, s)
}

// lockKey locks a key's shard, and returns its entry if it has one.
func (e *Engine) lockKey(key string) (*shard, *entry) {
	if ent, ok := e.entries.Load(key); ok {
		s := &e.shards[ent.shard]
		s.mu.Lock()
		if !ent.evicted {
			return s, ent
		}
		s.mu.Unlock()
	}
	s := e.shardOf(key)
	s.mu.Lock()
	ent, _ := e.entries.Load(key)
	return s, ent
}

func (s *shard) entryLocked(key string) *entry {
	if ent, ok := s.engine.entries.Load(key); ok {
		return ent
	}
	return s.newEntryLocked(key)
}

func (s *shard) newEntryLocked(key string) *entry {
	ent := &entry{key: strings.Clone(key), shard: uint8(s.index)} // the key may be part of a large buffer
	s.engine.entries.Store(ent.key, ent)
	s.entries = append(s.entries, ent)
	s.growLocked(entryBytes(key))
	return ent
}

func (s *shard) queueLocked(ent *entry) {
	if !ent.queued {
		ent.queued, ent.idle = true, 0
		s.dirty = append(s.dirty, ent)
	}
}

// queuedLocked yields every entry that may have unsealed hits.
func (s *shard) queuedLocked() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, list := range [...][]*entry{s.due, s.dirty} {
			for _, ent := range list {
				if !yield(ent) {
					return
				}
			}
		}
	}
}

// pendLocked records a delta that has no place in the tip, and leaves the view alone.
func (s *shard) pendLocked(ent *entry, slot, n int64) {
	if ent.pending == nil {
		ent.pending = new(ring.Slots)
		s.growLocked(ringBytes)
	}
	s.accepted = s.accepted.Plus(n)
	s.addToRingLocked(ent.pending, slot, n)
	s.queueLocked(ent)
}

func (s *shard) addToRingLocked(slots *ring.Slots, slot, n int64) {
	size := slots.Bytes()
	if fitted := slots.Add(slot, n); fitted != n {
		s.dropped = s.dropped.Plus(n - fitted)
	}
	if grown := slots.Bytes() - size; grown != 0 {
		s.growLocked(grown)
	}
}

// spillLocked empties the tip into the pending ring.
func (s *shard) spillLocked(ent *entry) {
	if slot, n := ent.tip.Take(); n != 0 {
		s.pendLocked(ent, slot, n)
		ent.view.add(slot, n)
	}
}

// ttlOf returns how many slots from now a bucket has to last, before Grace.
func (e *Engine) ttlOf(bucket, slot int64) int64 {
	return (bucket+1)*store.BucketSlots - e.oldestKept(slot)
}
