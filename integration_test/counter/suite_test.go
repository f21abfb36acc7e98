package counter_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stretchr/testify/suite"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

const (
	// patience bounds a wait for something that has to happen, on a busy machine.
	patience = 30 * time.Second
	poll     = 20 * time.Millisecond

	// never is a FlushInterval that leaves all flushing to the test.
	never = 24 * time.Hour

	// midnight is the tests' second 0, and the edge of a bucket at every Resolution.
	midnight = 1_800_144_000
)

func at(second int64) time.Time { return time.Unix(midnight+second, 0) }

// counterSuite gives each test an empty Redis, a counter's name and a clock at second 0.
type counterSuite struct {
	suite.Suite
	backend backend
	network *harness.Network // nil unless it runs under strain
	name    string
	clock   *harness.Clock
}

func (s *counterSuite) SetupTest() {
	s.emptyRedis()
	s.SetupSubTest()
}

func (s *counterSuite) emptyRedis() {
	for _, node := range s.backend.nodes(s.T()) {
		s.Require().NoError(node.FlushAll(s.ctx()).Err())
	}
}

func (s *counterSuite) SetupSubTest() { s.name, s.clock = rand.Text(), harness.NewClock(at(0)) }

func (s *counterSuite) ctx() context.Context { return s.T().Context() }

func (s *counterSuite) client(hooks ...redis.Hook) redis.UniversalClient {
	rdb := s.distant(s.backend.connect(s.T(), nil, hooks...))
	if len(hooks) == 0 { // they would see its traffic
		s.keepBusy(rdb)
	}
	return rdb
}

// manual is a Config under which time passes, and hits are flushed, only when the test says.
func (s *counterSuite) manual(retention time.Duration) aggregator.Config {
	return aggregator.Config{Retention: retention, FlushInterval: never, TestClock: s.clock.Now}
}

// server starts one more server of the test's counter, with a client of its own.
func (s *counterSuite) server(cfg aggregator.Config) *aggregator.Counter {
	return s.serverOn(s.client(), cfg)
}

func (s *counterSuite) serverOn(rdb redis.UniversalClient, cfg aggregator.Config) *aggregator.Counter {
	cfg.Name = cmp.Or(cfg.Name, s.name)
	c := newCounter(s.T(), rdb, cfg)
	closeAtEnd(s.T(), c)
	return c
}

func newCounter(t *testing.T, rdb redis.UniversalClient, cfg aggregator.Config) *aggregator.Counter {
	t.Helper()
	cfg.Logger = slog.New(slog.DiscardHandler)
	c, err := aggregator.New(rdb, cfg)
	require.NoError(t, err)
	return c
}

func closeAtEnd(t *testing.T, c *aggregator.Counter) {
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second/4)
		defer cancel()
		_ = c.Close(ctx) // the test may have left Redis out of reach
	})
}

func (s *counterSuite) add(c *aggregator.Counter, key string, n int64) {
	s.T().Helper()
	s.Require().NoError(c.Add(key, n))
}

func (s *counterSuite) addAt(c *aggregator.Counter, key string, n int64, t time.Time) {
	s.T().Helper()
	s.Require().NoError(c.AddAt(key, n, t))
}

func (s *counterSuite) flush(counters ...*aggregator.Counter) {
	s.T().Helper()
	for _, c := range counters {
		s.Require().NoError(c.Flush(s.ctx()))
	}
}

func (s *counterSuite) count(c *aggregator.Counter, key string, window time.Duration) int64 {
	s.T().Helper()
	n, err := c.Count(s.ctx(), key, window)
	s.Require().NoError(err)
	return n
}

func (s *counterSuite) total(c *aggregator.Counter, window time.Duration) int64 {
	s.T().Helper()
	n, err := c.Total(s.ctx(), window)
	s.Require().NoError(err)
	return n
}

// eventually repeats a check until it passes.
func (s *counterSuite) eventually(check func(t *assert.CollectT)) {
	s.T().Helper()
	s.Require().EventuallyWithT(check, patience, poll)
}

// awaitFlush flushes until it works, since a client is slow to trust a server that was away.
func (s *counterSuite) awaitFlush(c *aggregator.Counter) {
	s.T().Helper()
	ctx := s.ctx()
	s.eventually(func(t *assert.CollectT) { assert.NoError(t, c.Flush(ctx)) })
}

// ledger is the part of Stats that accounts for hits.
type ledger struct{ Accepted, Stored, Pending, Dropped, Refused, Lost int64 }

func ledgerOf(c *aggregator.Counter) ledger {
	st := c.Stats()
	return ledger{st.Accepted, st.Stored, st.Pending, st.Dropped, st.Refused, st.Lost}
}

func numberedKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = "key-" + strconv.Itoa(i)
	}
	return keys
}
