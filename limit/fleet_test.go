package limit_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

const (
	key = "alice"

	// patience is a wait that only a fault can outlast, however busy the machine.
	patience = 30 * time.Second
	poll     = 2 * time.Millisecond

	// flushInterval is so long that a server flushes only when its test says so.
	flushInterval = time.Hour
)

// epoch begins a minute, and so one of Redis's buckets.
var epoch = time.Date(2026, time.March, 30, 12, 0, 0, 0, time.UTC)

func perMinute(most int64) []limit.Rule { return []limit.Rule{{Max: most, Window: time.Minute}} }

// clock is the time since epoch.
type clock struct{ since atomic.Int64 }

func (c *clock) now() time.Time          { return epoch.Add(time.Duration(c.since.Load())) }
func (c *clock) set(since time.Duration) { c.since.Store(int64(since)) }
func (c *clock) advance(d time.Duration) { c.since.Add(int64(d)) }

// fleet is some servers on one miniredis and one clock.
type fleet struct {
	clock
	t       *testing.T
	redis   *miniredis.Miniredis
	servers []*server
}

func newFleet(t *testing.T, servers int, cfg limit.Config) *fleet {
	t.Helper()
	f := &fleet{t: t, redis: miniredis.RunT(t)}
	for range servers {
		f.add(aggregator.Config{}, cfg)
	}
	return f
}

// add starts a server, with test defaults for what the configs leave out.
func (f *fleet) add(counting aggregator.Config, cfg limit.Config) *server {
	f.t.Helper()
	s := &server{t: f.t}
	rdb := redis.NewClient(&redis.Options{Addr: f.redis.Addr(), ReadTimeout: patience})
	rdb.AddHook(&s.link)
	counting.Name, counting.FlushInterval, counting.Logger = "limits", flushInterval, slog.New(slog.DiscardHandler)
	if counting.TestClock == nil {
		counting.TestClock = f.now
	}
	var err error
	s.counter, err = aggregator.New(rdb, counting)
	require.NoError(f.t, err)
	f.t.Cleanup(func() {
		s.link.restore()
		_ = s.counter.Close(context.Background()) // some tests leave it unable to flush
		rdb.Close()
	})
	if cfg.Timeout == 0 {
		cfg.Timeout = patience
	}
	s.Limiter = s.limiter(cfg)
	f.servers = append(f.servers, s)
	return s
}

func (f *fleet) flush() {
	f.t.Helper()
	for _, s := range f.servers {
		require.NoError(f.t, s.counter.Flush(f.t.Context()))
	}
}

// introduce has every server learn how many there are.
func (f *fleet) introduce() {
	f.t.Helper()
	f.flush()
	f.flush()
}

// warm also lets the time pass that a newcomer waits before it uses slack.
func (f *fleet) warm() {
	f.t.Helper()
	f.introduce()
	for range 4 {
		f.advance(flushInterval)
		f.flush()
	}
}

// stored flushes every server and returns the key's hits in the last minute.
func (f *fleet) stored() int64 {
	f.t.Helper()
	f.flush()
	n, err := f.servers[0].counter.Count(f.t.Context(), key, time.Minute)
	require.NoError(f.t, err)
	return n
}

type server struct {
	*limit.Limiter
	t       *testing.T
	counter *aggregator.Counter
	link    link
}

func (s *server) limiter(cfg limit.Config) *limit.Limiter {
	s.t.Helper()
	l, err := limit.New(s.counter, cfg)
	require.NoError(s.t, err)
	return l
}

func (s *server) allow(n int64) limit.Decision {
	s.t.Helper()
	return s.allowKey(key, n)
}

func (s *server) allowKey(key string, n int64) limit.Decision {
	s.t.Helper()
	d, err := s.Allow(s.t.Context(), key, n)
	require.NoError(s.t, err)
	return d
}

// admits makes that many calls for one hit, and returns how many pass.
func (s *server) admits(calls int) (passed int64) {
	s.t.Helper()
	for range calls {
		if s.allow(1).Allowed {
			passed++
		}
	}
	return passed
}

// reconnect ends a fault, and waits until the server decides with Redis again.
func (s *server) reconnect() {
	s.t.Helper()
	s.link.restore()
	require.Eventually(s.t, func() bool {
		if s.counter.Flush(s.t.Context()) != nil {
			return false
		}
		d, err := s.Allow(s.t.Context(), "hello", 0)
		return err == nil && !d.Degraded
	}, patience, poll)
}

// fault stands in for a pipeline's trip to Redis, which send makes.
type fault func(cmds []redis.Cmder, send func([]redis.Cmder) error) error

// link is a go-redis hook that counts a server's pipelines and can mistreat them.
type link struct {
	trips atomic.Int64
	fault atomic.Pointer[fault]
}

func (l *link) set(f fault) { l.fault.Store(&f) }
func (l *link) restore()    { l.fault.Store(nil) }

func (l *link) cut() {
	l.set(func(cmds []redis.Cmder, _ func([]redis.Cmder) error) error { return fail(cmds) })
}

func fail(cmds []redis.Cmder) error {
	err := errors.New("the link is cut")
	for _, cmd := range cmds {
		cmd.SetErr(err)
	}
	return err
}

func (*link) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*link) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (l *link) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		l.trips.Add(1)
		if f := l.fault.Load(); f != nil {
			return (*f)(cmds, func(cmds []redis.Cmder) error { return next(ctx, cmds) })
		}
		return next(ctx, cmds)
	}
}
