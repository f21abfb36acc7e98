// Package engine is the machinery behind aggregator.Counter and limit.Limiter.
//
// A hit goes one way. It is counted in its key's entry (record.go), sealed with
// its neighbours into a numbered batch (seal.go), and carried to Redis by the
// lane of its shard (lane.go, exchange.go). A query reads Redis and adds what
// that read lacks of this server's own hits (lookup.go).
//
// The engine speaks in slots. Its callers turn windows and times into them.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"
	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/store"
)

// The errors that package aggregator exports and explains.
var (
	ErrInvalid     = errors.New("hitring: invalid input")
	ErrWindow      = errors.New("hitring: bad window")
	ErrUnavailable = errors.New("hitring: Redis is unavailable")
	ErrFull        = errors.New("hitring: MaxMemory is full")
	ErrClosed      = errors.New("hitring: counter is closed")
	ErrNotFound    = errors.New("hitring: no such counter")
)

// tripTimeout ends go-redis's retries of a round trip that no caller owns.
const tripTimeout = 5 * time.Second

// Config is aggregator.Config, defaulted and checked.
type Config struct {
	Name          string
	Retention     time.Duration
	Resolution    time.Duration
	FlushInterval time.Duration
	MaxMemory     int64
	Logger        *slog.Logger
	TestClock     func() time.Time
}

// Engine is one server's part of a counter.
type Engine struct {
	entries *xsync.Map[string, *entry]
	clock   *clock.Clock

	cfg       Config
	retention int64 // cfg.Retention in slots
	id        string
	store     *store.Store
	remote    *clock.Remote
	shards    [store.Shards]shard
	lanes     []*lane

	memory   memory
	presence presence
	health   health

	flushSoon chan struct{}
	suspect   atomic.Bool // Redis has forgotten something, so every mark wants checking
	closed    atomic.Bool
	stop      chan struct{}
	stopOnce  sync.Once
}

// New starts an Engine that is one of its counter's servers.
func New(rdb redis.UniversalClient, cfg Config) (*Engine, error) {
	e, err := newEngine(rdb, cfg)
	if err != nil {
		return nil, err
	}
	e.configure(cfg.Resolution, cfg.Retention)
	e.presence.serving.Store(true)
	go e.run()
	return e, nil
}

// Open starts an Engine with the Resolution and Retention that Redis holds. It
// becomes a server only if it writes.
func Open(ctx context.Context, rdb redis.UniversalClient, cfg Config) (*Engine, error) {
	e, err := newEngine(rdb, cfg)
	if err != nil {
		return nil, err
	}
	found, err := Await(ctx, e.fetchSettings)
	if err != nil {
		return nil, err
	}
	if found.Resolution == 0 {
		return nil, fmt.Errorf("%w: %q", ErrNotFound, cfg.Name)
	}
	e.configure(found.Resolution, found.Retention)
	e.observe(found.sample)
	e.presence.joined.Store(true)
	go e.run()
	return e, nil
}

func newEngine(rdb redis.UniversalClient, cfg Config) (*Engine, error) {
	id := rand.Text()[:16] // 80 bits
	st, err := store.New(rdb, cfg.Name, id)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	e := &Engine{
		entries:   xsync.NewMap[string, *entry](),
		cfg:       cfg,
		id:        id,
		store:     st,
		remote:    clock.NewRemote(),
		flushSoon: make(chan struct{}, 1),
		stop:      make(chan struct{}),
	}
	e.memory.max = cfg.MaxMemory
	e.memory.full = fmt.Errorf("%w: unflushed hits fill %d bytes", ErrFull, cfg.MaxMemory)
	e.health.log = cfg.Logger.With("counter", cfg.Name)
	e.presence.turn = make(chan struct{}, 1)
	for i := range e.shards {
		// One server takes all shards in one pipeline. On a cluster each shard
		// goes alone, so that a dead primary stalls only its own.
		if i == 0 || st.Clustered() {
			e.lanes = append(e.lanes, &lane{engine: e, wake: make(chan struct{}, 1)})
		}
		e.shards[i].init(e, i, e.lanes[len(e.lanes)-1])
	}
	return e, nil
}

func (e *Engine) configure(resolution, retention time.Duration) {
	e.cfg.Resolution, e.cfg.Retention = resolution, retention
	e.retention = int64(retention / resolution)
	e.presence.keep.Store(e.retention)
	if e.cfg.TestClock != nil {
		e.clock = clock.Manual(e.cfg.TestClock, resolution)
		e.presence.synced.Store(true)
	} else {
		e.clock = clock.New(e.remote.Now, resolution)
	}
	e.presence.started, _ = e.clock.Read()
	for _, l := range e.lanes {
		l.through.Store(e.presence.started)
	}
}

// Config returns the settings in force.
func (e *Engine) Config() Config { return e.cfg }

// Clock returns the counter's clock, which is the host's until Redis has answered.
func (e *Engine) Clock() *clock.Clock { return e.clock }

// Slots returns the length of a window in slots, or an ErrWindow.
func (e *Engine) Slots(window time.Duration) (int64, error) {
	n := window / e.cfg.Resolution
	switch {
	case window > e.cfg.Retention:
		return 0, fmt.Errorf("%w: %v is longer than the Retention, %v", ErrWindow, window, e.cfg.Retention)
	case n < 1 || n*e.cfg.Resolution != window:
		return 0, fmt.Errorf("%w: %v is not a positive multiple of the Resolution, %v", ErrWindow, window, e.cfg.Resolution)
	}
	return int64(n), nil
}

func (e *Engine) shardOf(key string) *shard { return &e.shards[store.ShardOf(key)] }

func (e *Engine) eachShard(withLock func(*shard)) {
	for i := range e.shards {
		s := &e.shards[i]
		s.mu.Lock()
		withLock(s)
		s.mu.Unlock()
	}
}

// oldestKept returns the first slot that any of the counter's servers can ask for.
func (e *Engine) oldestKept(slot int64) int64 { return slot - e.presence.keep.Load() + 1 }
