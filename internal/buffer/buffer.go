// Package buffer holds a server's hits from the call until Redis has them, within
// a budget of memory. It does no I/O and starts no goroutines.
//
// An unflushed hit is in exactly one place: its key's live counter, the key's
// pending ring, or the batches that were sealed for it in its shard's outbox. It
// moves only under the shard's lock, so whoever holds that lock sees it once.
package buffer

import (
	"fmt"
	"sync/atomic"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/store"
)

// Config describes a Buffer.
type Config struct {
	Clock     *clock.Clock
	Layout    *level.Layout // this server's own, which bounds the times that it takes
	MaxMemory int64

	// ClockKnown says that Clock needs no CorrectClock.
	ClockKnown bool

	// FlushSoon is called, under a shard's lock, when hits grow fast enough to
	// fill the memory before the next flush.
	FlushSoon func()

	// Refused is called, under no lock, with hits that were turned away.
	Refused func(n int64, why error)
}

// Buffer is the unflushed hits of one counter. It is safe for concurrent use.
type Buffer struct {
	entries *xsync.Map[string, *Entry]
	clock   *clock.Clock

	cfg      Config
	layout   atomic.Pointer[level.Layout]
	refusal  atomic.Pointer[error]
	written  atomic.Bool
	fineKeep atomic.Int64 // slots
	memory   memory
	shards   [store.Shards]Shard

	clockKnown atomic.Bool
	correction correction // set before clockKnown
}

// Init prepares a Buffer where it lies, which saves each hit a pointer.
func (b *Buffer) Init(cfg Config) {
	b.entries, b.clock, b.cfg = xsync.NewMap[string, *Entry](), cfg.Clock, cfg
	b.layout.Store(cfg.Layout)
	b.clockKnown.Store(cfg.ClockKnown)
	b.memory.max = cfg.MaxMemory
	b.memory.full = fmt.Errorf("%w: unflushed hits fill %d bytes", errs.ErrFull, cfg.MaxMemory)
	for i := range b.shards {
		s := &b.shards[i]
		s.buffer, s.index, s.Outbox = b, i, outbox.New(i, &b.memory.batches)
	}
}

// Clock returns the clock that stamps the hits.
func (b *Buffer) Clock() *clock.Clock { return b.clock }

// Layout returns the levels that hits are sealed for.
func (b *Buffer) Layout() *level.Layout { return b.layout.Load() }

// SetLayout takes up the fleet's layout.
func (b *Buffer) SetLayout(y *level.Layout) { b.layout.Store(y) }

// KeepFine has the fine level kept for at least so many slots.
func (b *Buffer) KeepFine(slots int64) {
	for {
		if kept := b.fineKeep.Load(); kept >= slots || b.fineKeep.CompareAndSwap(kept, slots) {
			return
		}
	}
}

// Expiry returns the first slot in which a bucket is of no more use.
func (b *Buffer) Expiry(bucket store.Bucket) int64 {
	if bucket.Level == level.Fine {
		return bucket.Index + b.fineKeep.Load() + 2 // a fine bucket is one slot
	}
	return b.Layout().Expiry(bucket.Level, bucket.Index)
}

// Refuse makes every further hit fail with an error. The first error stands,
// unless the next is ErrClosed.
func (b *Buffer) Refuse(why error) {
	if why == errs.ErrClosed { //nolint:errorlint // it is never wrapped here
		b.refusal.Store(&why)
	} else if !b.refusal.CompareAndSwap(nil, &why) {
		return
	}
	// Emptying the live counters sends every key's next hit through the lock.
	b.EachShard(func(s *Shard) {
		for _, e := range s.entries {
			s.DropViews(e)
			s.MoveToPending(e)
		}
	})
}

// Accept undoes Refuse with the given error.
func (b *Buffer) Accept(why error) {
	if current := b.refusal.Load(); current != nil && *current == why { //nolint:errorlint // the very value
		b.refusal.CompareAndSwap(current, nil)
	}
}

// Writable returns why no hit can be taken, if that is so. Otherwise the buffer
// counts as Written from now on.
func (b *Buffer) Writable() error {
	if why := b.refusal.Load(); why != nil {
		return *why
	}
	if !b.written.Load() {
		b.written.Store(true)
	}
	return nil
}

// Written reports whether this server writes.
func (b *Buffer) Written() bool { return b.written.Load() }

// Lock returns a shard, locked.
func (b *Buffer) Lock(shard int) *Shard {
	s := &b.shards[shard]
	s.mu.Lock()
	return s
}

// LockKey returns a key's shard, locked, and the key's entry if it has one.
func (b *Buffer) LockKey(key string) (*Shard, *Entry) {
	if e, ok := b.entries.Load(key); ok {
		s := b.Lock(int(e.shard))
		if !e.evicted {
			return s, e
		}
		s.Unlock()
	}
	s := b.Lock(store.ShardOf(key))
	return s, s.Find(key)
}

// EachShard visits the shards one by one, each under its lock.
func (b *Buffer) EachShard(visit func(*Shard)) {
	for i := range b.shards {
		s := b.Lock(i)
		visit(s)
		s.Unlock()
	}
}

func (b *Buffer) lockAll() {
	for i := range b.shards {
		b.Lock(i)
	}
}

func (b *Buffer) unlockAll() {
	for i := range b.shards {
		b.shards[i].Unlock()
	}
}
