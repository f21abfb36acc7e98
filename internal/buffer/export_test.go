package buffer

import "github.com/hitring/hitring/internal/ring"

const IdleSweeps = idleSweeps

func (b *Buffer) HitBytes() int64  { return b.memory.hits.Load() }
func (b *Buffer) ViewBytes() int64 { return b.memory.views.Load() }
func (b *Buffer) LogBytes() int64  { return b.memory.batches.Log.Load() }

// Contend makes it seem that another core was the last to hit a key.
func (b *Buffer) Contend(key string) {
	e, _ := b.entries.Load(key)
	e.core = ring.Core() + 1
}
