// Package node is one server of a counter. It wires the parts together, runs their
// timers, and starts and stops them.
//
// A hit flows one way: into the buffer, through the sender, to the store.
package node

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/cache"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/health"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/membership"
	"github.com/hitring/hitring/internal/query"
	"github.com/hitring/hitring/internal/scan"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/store"
)

// Config describes a Node. Its caller has checked it.
type Config struct {
	Store         *store.Store
	Layout        *level.Layout // this server's own
	FlushInterval time.Duration
	MaxMemory     int64
	Logger        *slog.Logger
	TestClock     func() time.Time

	// Found is set for a server that took its Layout from Redis. It joins the
	// registry only if it writes.
	Found *membership.Found

	// A simulation sets these, to replay a run and to give each server its own clock.
	Jitter   func(most time.Duration) time.Duration
	HostSkew time.Duration
}

// Node is safe for concurrent use. Its fields are unexported so that they do not
// show in aggregator.Counter.
type Node struct {
	buffer buffer.Buffer

	cfg     Config
	remote  *clock.Remote
	sender  *sender.Sender
	reader  *sender.Sender // for the cache
	member  *membership.Member
	cache   *cache.Cache
	queries query.Queries
	scanner *scan.Scanner
	health  *health.Log
	redis   redisWatch
	created time.Time
	started int64 // on the host's clock

	limitsOnce sync.Once
	limits     atomic.Pointer[Limits]

	flushSoon chan struct{}
	auditDue  atomic.Bool // every mark wants checking, and every TTL renewing
	conflict  atomic.Pointer[error]
	reviewMu  sync.Mutex
	sampled   int // the shard whose marks the last heartbeat looked at

	calls        atomic.Int64 // between Enter and Leave
	closed, left atomic.Bool
	stop         chan struct{}
	drained      chan struct{} // closed once stop is, and no call is left
	stopOnce     sync.Once
	drainOnce    sync.Once
}

// New starts a Node, and does not wait for Redis.
func New(cfg Config) *Node {
	n := &Node{
		cfg: cfg, remote: clock.NewRemote(cfg.HostSkew), created: time.Now(),
		health:    health.New(cfg.Logger.With("counter", cfg.Store.Name())),
		flushSoon: make(chan struct{}, 1), stop: make(chan struct{}), drained: make(chan struct{}),
	}
	c := clock.New(n.remote.Now, cfg.Layout.Step(level.Base))
	if cfg.TestClock != nil {
		c = clock.Manual(cfg.TestClock, cfg.Layout.Step(level.Base))
	}
	n.buffer.Init(buffer.Config{
		Clock: c, ClockKnown: cfg.TestClock != nil, Layout: cfg.Layout, MaxMemory: cfg.MaxMemory,
		FlushSoon: n.askForFlush, Refused: n.Refused,
	})
	n.member = membership.New(membership.Config{Store: cfg.Store, Server: (*registryView)(n), Layout: cfg.Layout, FlushInterval: cfg.FlushInterval})
	sending := sender.Config{
		Buffer: &n.buffer, Store: cfg.Store, Ready: func() error { return n.member.Join(context.Background()) },
		RolledBack: n.noteRollback, Flushed: n.health.Flushed,
	}
	n.sender, n.reader = sender.New(sending), sender.New(sending)
	n.cache = cache.New(&n.buffer, n.reader)
	n.queries = query.Queries{Buffer: &n.buffer, Store: cfg.Store, Sender: n.sender}
	n.scanner = scan.New(scan.Config{
		Buffer: &n.buffer, Store: cfg.Store, Closed: n.stop,
		Flush: func(ctx context.Context) error { return n.sender.Flush(false).Wait(ctx) },
	})
	n.redis.turn = make(chan struct{}, 1)
	n.started, _ = c.Read()
	n.sender.StartAt(n.started)
	if cfg.Found != nil {
		n.member.JoinAt(*cfg.Found)
	} else {
		_ = n.buffer.Writable() // from now on it counts as a writer
	}
	go n.run(minFlushDelay + n.Jitter(maxFlushDelay-minFlushDelay))
	return n
}

// Buffer returns where the hits go.
func (n *Node) Buffer() *buffer.Buffer { return &n.buffer }

// Sender returns the way to Redis for whatever writes.
func (n *Node) Sender() *sender.Sender { return n.sender }

// Store returns the counter's data in Redis.
func (n *Node) Store() *store.Store { return n.cfg.Store }

// Cache returns the counts in memory.
func (n *Node) Cache() *cache.Cache { return n.cache }

// Queries returns the counts in Redis.
func (n *Node) Queries() *query.Queries { return &n.queries }

// Scanner returns the way to all keys in Redis.
func (n *Node) Scanner() *scan.Scanner { return n.scanner }

// Health returns the totals of the troubles.
func (n *Node) Health() *health.Log { return n.health }

// Layout returns this server's own layout, which says what windows it answers.
func (n *Node) Layout() *level.Layout { return n.cfg.Layout }

// Age returns how long ago the Node started.
func (n *Node) Age() time.Duration { return time.Since(n.created) }

// Jitter returns a random time up to most.
func (n *Node) Jitter(most time.Duration) time.Duration {
	if n.cfg.Jitter != nil {
		return n.cfg.Jitter(most)
	}
	return rand.N(most + 1)
}

// ClockOffset returns how far Redis's clock is ahead of the host's.
func (n *Node) ClockOffset() time.Duration { return n.remote.Offset() }

// Now returns the counter's time, which is the host's until Redis has answered.
func (n *Node) Now() time.Time {
	now, _ := n.buffer.Clock().Read()
	return time.Unix(0, now)
}

// Window returns how a window slides, or an ErrWindow.
func (n *Node) Window(length time.Duration) (level.Window, error) {
	w, err := n.cfg.Layout.Window(length)
	if err != nil {
		return w, fmt.Errorf("%w: %w", errs.ErrWindow, err)
	}
	return w, nil
}

// Ready waits until the Node has Redis's clock and layout, and returns the current slot.
func (n *Node) Ready(ctx context.Context) (slot int64, err error) {
	if n.closed.Load() {
		return 0, errs.ErrClosed
	}
	if err := n.member.Join(ctx); err != nil {
		return 0, err
	}
	_, slot = n.buffer.Clock().Read()
	return slot, nil
}

// Refused counts and logs hits that were turned away. No lock may be held.
func (n *Node) Refused(hits int64, why error) {
	trouble := health.Refused
	if why == n.buffer.ErrFull() { //nolint:errorlint // a flood is refused by the million, with this very value
		trouble = health.RefusedForMemory
	}
	n.health.Add(trouble, hits, why)
}

// Limits is what all limiters of one Node share.
type Limits interface {
	// SetRoster takes the answer to each heartbeat that said that this server limits.
	SetRoster(self store.Server, roster store.Roster)
}

// Limit enters this server among those that share limits, and returns its Limits,
// which create makes the first time. A longRule is a window that gains from minutes.
func (n *Node) Limit(longRule time.Duration, create func() Limits) Limits {
	n.limitsOnce.Do(func() {
		limits := create()
		n.limits.Store(&limits)
		n.buffer.ReserveForViews()
	})
	if n.member.Limit(longRule) && n.buffer.Writable() == nil {
		go n.heartbeat(context.Background())
	}
	return *n.limits.Load()
}
