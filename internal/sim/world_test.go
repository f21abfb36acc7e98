package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/node"
	"github.com/hitring/hitring/store"
)

const day = 24 * time.Hour

// world is one run: a Redis, a network, some servers, and the truth about them.
// One goroutine tells the story, and only that one uses rand.
type world struct {
	rand      *rand.Rand
	schedule  schedule
	db        *database
	began     time.Time
	clustered bool
	calls     sync.WaitGroup

	mu      sync.Mutex
	ledger  ledger
	servers []*server // all that ever started
	weather weather
	slowest time.Duration // of all round trips so far, which bounds every clock's error

	logMu    sync.Mutex
	steps    []string
	failures []string
}

type serverState int

const (
	running serverState = iota
	closing
	closed
	crashed // or closed with an error
)

// settings are one server's.
type settings struct {
	retention, flushInterval, skew time.Duration
	maxMemory                      int64
}

type server struct {
	*aggregator.Counter
	settings
	id     int
	client *redis.Client

	// The world's lock guards these.
	network     *rand.Rand
	state       serverState
	cutOffUntil time.Time
	sawFailure  bool
	atRest      bool // it has flushed and repaired, and Redis has forgotten nothing since
}

func (s *server) String() string { return fmt.Sprint("server ", s.id) }

func (s *server) node() *node.Node { return (*node.Node)(s.Counter) }

func newWorld(seed uint64, s schedule) *world {
	r := rand.New(rand.NewPCG(seed, 0))
	// Many runs cross the edge of a bucket, an hour or a day.
	time.Sleep(time.Duration(400+r.IntN(60))*day + pick(r, 0, time.Hour, between(r, 0, day)) - between(r, 0, 20*time.Second))
	return &world{rand: r, schedule: s, db: newDatabase(), began: time.Now(), weather: weather{latency: time.Millisecond}}
}

func (w *world) logf(format string, args ...any) {
	w.logMu.Lock()
	defer w.logMu.Unlock()
	w.steps = append(w.steps, fmt.Sprintf("%11.6f ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
}

func (w *world) failf(format string, args ...any) {
	w.logf("FAILED: "+format, args...)
	w.logMu.Lock()
	defer w.logMu.Unlock()
	w.failures = append(w.failures, fmt.Sprintf(format, args...))
}

// must reports whether a call that had no reason to fail did not.
func (w *world) must(what string, err error) bool {
	if err != nil {
		w.failf("%s: %v", what, err)
	}
	return err == nil
}

// excused is must for a call that a fault or a Close may have ended.
func (w *world) excused(what string, err error) bool {
	if errors.Is(err, aggregator.ErrUnavailable) || errors.Is(err, aggregator.ErrClosed) || errors.Is(err, aggregator.ErrFull) ||
		errors.Is(err, context.DeadlineExceeded) {
		w.logf("%s: %v", what, err)
		return false
	}
	return w.must(what, err)
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) sleep(d time.Duration) { w.schedule.wait(d, nil) }

// finish runs a call to its end.
func (w *world) finish(what string, call func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		call()
	}()
	if w.schedule.wait(5*time.Minute, done); !isClosed(done) {
		w.failf("%s never ended", what)
	}
}

func (w *world) setWeather(to weather) {
	w.logf("latency %v, mishaps %v", to.latency, to.mishaps)
	w.locked(func() { w.weather = to })
}

func (w *world) start(cfg settings) *server {
	s := &server{settings: cfg, id: len(w.servers), client: newClient(nil), network: rand.New(rand.NewPCG(w.rand.Uint64(), 0))}
	w.logf("%s starts with %+v", s, cfg)
	s.client.AddHook(hook{w, s})
	var rdb redis.UniversalClient = s.client
	if w.clustered {
		rdb = clusterClient{s.client}
	}
	st, err := store.New(rdb, "", "sim", fmt.Sprint("writer", s.id))
	w.must("store.New", err)
	var jitterMu sync.Mutex
	jitter := rand.New(rand.NewPCG(w.rand.Uint64(), 0))
	s.Counter = (*aggregator.Counter)(node.New(node.Config{
		Store: st, Layout: level.For(time.Second, cfg.retention), FlushInterval: cfg.flushInterval, MaxMemory: cfg.maxMemory,
		Logger: slog.New(slog.DiscardHandler), HostSkew: cfg.skew,
		Jitter: func(most time.Duration) time.Duration {
			jitterMu.Lock()
			defer jitterMu.Unlock()
			return between(jitter, 0, most)
		},
	}))
	w.locked(func() { w.servers = append(w.servers, s) })
	return s
}

func (w *world) running() []*server {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.servers), func(s *server) bool { return s.state != running })
}

func (w *world) anyServer(is func(*server) bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.servers, is)
}

// crash cuts a server off for good. What it has already sent still arrives.
func (w *world) crash(s *server) {
	w.logf("%s crashes", s)
	w.locked(func() {
		w.ledger.noteFlushed(s, w.slowest)
		s.state = crashed
	})
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = s.Close(ctx) // only to end its goroutines
}

// beginClose returns the call that closes a server, whose process then exits.
func (w *world) beginClose(s *server, patience time.Duration) func() error {
	w.logf("%s closes", s)
	w.locked(func() { s.state = closing })
	return func() error {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		err := s.Close(ctx)
		if err != nil {
			w.crash(s)
			return err
		}
		if stats := s.Stats(); stats.Pending != 0 {
			w.failf("%s closed without an error, and has %+v", s, stats)
		}
		w.logf("%s has closed", s)
		w.locked(func() { s.state = closed })
		return nil
	}
}

// end lets every goroutine finish, so that the bubble shows any that does not.
func (w *world) end() {
	for _, s := range w.running() {
		w.crash(s)
	}
	w.sleep(time.Minute)
	for _, s := range w.servers {
		_ = s.client.Close()
	}
	w.db.close()
}
