package engine

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	// A flush comes this long after a second's end: late enough for that second
	// to go out whole, and spread so that a fleet does not arrive as one.
	minJitter, maxJitter = 2 * time.Millisecond, 20 * time.Millisecond

	// upkeepDelay puts the refresh of views just after the fleet's flushes.
	upkeepDelay = 150 * time.Millisecond
)

// run keeps the engine's rhythm until Close. It never waits for Redis.
func (e *Engine) run() {
	var announcing atomic.Bool
	announce := func(after []*round) {
		if announcing.Swap(true) {
			return
		}
		go func() {
			defer announcing.Store(false)
			// A lane that is stuck must not make the whole server look dead.
			ctx, cancel := context.WithTimeout(context.Background(), max(e.cfg.FlushInterval/2, time.Second/2))
			_ = awaitRounds(ctx, after) // each lane has reported its own
			cancel()
			e.announce(context.Background())
		}()
	}
	if e.presence.serving.Load() {
		announce(nil)
	}
	flushes := e.newCadence(e.cfg.FlushInterval, minJitter+rand.N(maxJitter-minJitter))
	upkeep := e.newCadence(time.Second, upkeepDelay)
	defer flushes.timer.Stop()
	defer upkeep.timer.Stop()
	for {
		select {
		case <-e.stop:
			return
		case <-flushes.timer.C:
			flushes.advance()
			announce(e.flushLanes(false))
			if e.cfg.FlushInterval < time.Second {
				e.refreshViews()
			}
		case <-e.flushSoon:
			e.eachShard((*shard).trimLogLocked)
			e.flushLanes(false)
		case <-upkeep.timer.C:
			upkeep.advance()
			e.upkeep()
			if !e.presence.joined.Load() {
				announce(nil)
			}
		}
	}
}

// announce joins if need be, and beats.
func (e *Engine) announce(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tripTimeout)
	defer cancel()
	err := e.join(ctx)
	if err == nil {
		err = e.beat(ctx, false)
	}
	if !e.closed.Load() {
		e.health.report(nil, err)
	}
}

func (e *Engine) upkeep() {
	e.eachShard((*shard).sweepLocked)
	if e.suspect.Swap(false) {
		e.flushLanes(true)
	}
	for _, l := range e.lanes {
		if l.down.Load() {
			l.post(func(in *inbox) { in.ping = true })
		}
	}
	e.refreshViews()
	e.health.review(e.outcomes())
}

func (e *Engine) refreshViews() {
	if e.memory.views.Load() > 0 {
		for _, l := range e.lanes {
			l.post(func(in *inbox) { in.refresh = true })
		}
	}
}

// Flush returns nil once every earlier hit is in Redis and all marks agree.
func (e *Engine) Flush(ctx context.Context) error {
	if e.closed.Load() {
		return ErrClosed
	}
	if err := awaitRounds(ctx, e.flushLanes(true)); err != nil {
		return err
	}
	e.health.review(e.outcomes())
	if e.presence.serving.Load() {
		// This moves Settled on. The hits are safe whether or not it does.
		_, _ = Await(ctx, func(ctx context.Context) (struct{}, error) {
			e.announce(context.WithoutCancel(ctx))
			return struct{}{}, nil
		})
	}
	if conflict := e.presence.conflict.Load(); conflict != nil {
		return *conflict
	}
	return nil
}

// Close refuses further hits, flushes, and leaves the registry. Calling it
// again retries whatever failed.
func (e *Engine) Close(ctx context.Context) error {
	e.closed.Store(true)
	e.stopOnce.Do(func() { close(e.stop) })
	e.closeTips()
	if e.presence.departed.Load() {
		return nil
	}
	err := awaitRounds(ctx, e.flushLanes(true))
	e.health.review(e.outcomes())
	if err != nil {
		return fmt.Errorf("hitring: closed with %d hits unsent: %w", e.Stats().Pending, err)
	}
	e.presence.departed.Store(true)
	// If this fails, the others take the server for dead a little later.
	_, _ = Await(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, e.beat(ctx, true) })
	return nil
}
