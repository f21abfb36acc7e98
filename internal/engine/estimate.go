package engine

import (
	"context"
	"time"

	"github.com/hitring/hitring/internal/ring"
)

// Estimate returns a key's count from its view, and the view's age. The first
// call for a key, or for a longer window, waits for Redis.
func (e *Engine) Estimate(ctx context.Context, key string, window int64) (count int64, age time.Duration, err error) {
	if e.closed.Load() {
		return 0, 0, ErrClosed
	}
	s, ent := e.lockKey(key)
	if ent != nil && ent.view != nil && ent.view.watched >= window {
		count, age = ent.view.estimateLocked(window)
		s.mu.Unlock()
		return count, age, nil
	}
	s.mu.Unlock()
	return s.load(ctx, key, window)
}

func (s *shard) load(ctx context.Context, key string, window int64) (int64, time.Duration, error) {
	var count int64
	load := &errand{shard: s, key: key, kind: loading, window: window, loaded: func(v *View) {
		if window >= v.watched {
			v.loadedAt, _ = s.engine.clock.Read()
		}
		v.watched, v.window = max(v.watched, window), max(v.window, window)
		count, _ = v.estimateLocked(window)
	}}
	if err := load.await(ctx); err != nil {
		return 0, 0, err
	}
	return count, 0, nil
}

func (v *View) estimateLocked(window int64) (count int64, age time.Duration) {
	s := v.shard
	now, last := s.engine.clock.Read()
	v.used = now
	first := last - window + 1
	count = ring.Plus(v.slots.Sum(first, last), v.entry.tip.Sum(first, last))
	return count, time.Duration(max(0, now-max(v.loadedAt, s.watch.freshAt)))
}
