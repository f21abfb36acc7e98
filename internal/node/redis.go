package node

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/health"
	"github.com/hitring/hitring/store"
)

const (
	// How often the primaries are asked about themselves, by what they last said.
	watchEvicting, watchSafe, watchForbidden = 5 * time.Second, 30 * time.Second, 10 * time.Minute

	// restartMemory is for how long after a restart was noticed it explains rollbacks.
	restartMemory = 30 * time.Second
)

// redisWatch finds out whether Redis evicts keys, and whether it forgot some
// because it did or because it restarted.
type redisWatch struct {
	evicting       atomic.Bool
	unexplained    atomic.Bool // some shard has rollbacks
	registryForgot atomic.Bool
	next           atomic.Pointer[time.Time]

	turn      chan struct{} // guards the rest
	primaries [store.Shards]primary
}

type primary struct {
	runID     string
	evicted   int64
	restarted time.Time
}

func (w *redisWatch) due() bool {
	next := w.next.Load()
	return next == nil || time.Now().After(*next) || w.unexplained.Load()
}

// Evicting reports whether Redis has a memory limit and a policy that evicts.
func (n *Node) Evicting() bool { return n.redis.evicting.Load() }

func (n *Node) noteRollback() {
	n.auditDue.Store(true)
	n.redis.unexplained.Store(true)
}

// rollbacksSoFar returns what a look at Redis that begins now can explain.
func (n *Node) rollbacksSoFar() (counts [store.Shards]int64) {
	if n.redis.unexplained.Load() {
		n.buffer.EachShard(func(s *buffer.Shard) { counts[s.Index()] = s.Outbox.Rollbacks() })
	}
	return counts
}

func (n *Node) watchRedis(ctx context.Context, rollbacks [store.Shards]int64) {
	w := &n.redis
	if !w.due() {
		return
	}
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return
	}
	if !w.due() {
		return
	}
	w.unexplained.Store(false)
	registryForgot, evicting, wait := w.registryForgot.Swap(false), false, watchForbidden
	counted := make(map[string]bool)
	for _, p := range n.cfg.Store.Primaries(ctx) {
		if _, answered := errors.AsType[redis.Error](p.Err); p.Err != nil && !answered {
			evicting, wait = evicting || w.evicting.Load(), watchEvicting
			continue
		}
		if evicting = evicting || p.Evicting; p.Err == nil {
			wait = min(wait, watchSafe)
		}
		for _, shard := range p.Shards {
			if evicted := w.primaries[shard].update(p, registryForgot); evicted > 0 && !counted[p.RunID] {
				counted[p.RunID] = true
				n.health.Add(health.Evicted, evicted, nil)
			}
			s := n.buffer.Lock(shard)
			if s.Outbox.Explain(rollbacks[shard], time.Since(w.primaries[shard].restarted) > restartMemory) {
				w.unexplained.Store(true)
			}
			s.Unlock()
		}
	}
	if evicting {
		wait = watchEvicting
	}
	if w.next.Store(new(time.Now().Add(wait))); !w.evicting.Swap(evicting) && evicting {
		n.health.Evicting()
	}
}

// update returns how many keys the server has evicted since it was last asked.
// Where INFO is forbidden, a registry that went back stands for a restart.
func (known *primary) update(p *store.Primary, registryForgot bool) (evicted int64) {
	if p.Err == nil && p.RunID == known.runID {
		evicted = max(0, p.Evicted-known.evicted)
	}
	if (p.RunID != "" && known.runID != "" && p.RunID != known.runID) || (registryForgot && evicted == 0) {
		known.restarted = time.Now()
	}
	if p.Err == nil {
		known.runID, known.evicted = p.RunID, p.Evicted
	}
	return evicted
}
