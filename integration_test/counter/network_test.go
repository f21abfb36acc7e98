package counter_test

import (
	"context"
	"fmt"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/store"
)

// briefly gives a call 50 ms, for when Redis is not going to answer.
func (s *counterSuite) briefly(call call) error {
	ctx, cancel := context.WithTimeout(s.ctx(), 50*time.Millisecond)
	defer cancel()
	return call(ctx)
}

// linkedServer returns a server behind a link, with other keys flushed. So it has
// joined the counter, and Redis knows the scripts.
func (s *counterSuite) linkedServer(cfg aggregator.Config) (*aggregator.Counter, link) {
	rdb, l := s.faultyClient()
	c := s.serverOn(rdb, cfg)
	for _, key := range numberedKeys(16) {
		c.Hit(key)
	}
	s.flush(c)
	return c, l
}

func (s *counterSuite) TestFlushWhoseReplyIsLostCountsOnce() {
	writer, l := s.linkedServer(s.manual(time.Minute))
	reader := s.server(s.manual(time.Minute))
	s.add(writer, "k", 7)
	l.set((*harness.Proxy).DropReplies)
	s.Require().ErrorIs(writer.Flush(s.ctx()), aggregator.ErrUnavailable)
	s.EqualValues(7, s.count(reader, "k", time.Minute))

	s.add(writer, "k", 3)
	l.restore()
	s.awaitFlush(writer)
	s.EqualValues(10, s.count(reader, "k", time.Minute))
	s.replay(l)
	s.EqualValues(10, s.count(reader, "k", time.Minute))
	s.EqualValues(10, s.count(writer, "k", time.Minute))
	s.Equal(writer.Stats().Accepted, writer.Stats().Stored)
}

func (s *counterSuite) TestCountIsWholeWhileAFlushIsInFlight() {
	for name, tc := range map[string]struct {
		hold    func(*harness.Proxy)
		inRedis int64
	}{
		"request held": {(*harness.Proxy).HoldRequests, 100},
		"reply held":   {(*harness.Proxy).HoldReplies, 160},
	} {
		s.Run(name, func() {
			other := s.server(s.manual(time.Minute))
			s.add(other, "k", 100)
			s.flush(other)
			c, l := s.linkedServer(s.manual(time.Minute))
			s.add(c, "k", 60)

			l.set(tc.hold)
			flushed, ctx := make(chan error, 1), s.ctx()
			go func() { flushed <- c.Flush(ctx) }()
			s.awaitCaught(l)
			s.Equal(tc.inRedis, s.count(other, "k", time.Minute))
			s.EqualValues(160, s.count(c, "k", time.Minute))
			l.restore()
			s.Require().NoError(<-flushed)
			s.EqualValues(160, s.count(c, "k", time.Minute))
		})
	}
}

func (s *counterSuite) TestCountIsWholeWhenAFlushOvertakesItsRead() {
	cfg := s.manual(time.Minute)
	cfg.MaxMemory = tinyMemory
	var c *aggregator.Counter
	c = s.serverOn(s.client(afterReadOf("k", func() {
		// More flushes than memory holds, so that the key's leaves the repair log too.
		for i := range 2 * tinyMemory / 1000 {
			s.flush(c)
			s.add(c, neighbourOf("k", i), 1)
		}
	})), cfg)
	s.add(c, "k", 60)
	s.EqualValues(60, s.count(c, "k", time.Second))
	s.Greater(c.Stats().Stored, int64(60))
}

// neighbourOf returns the i-th of some long keys in the same shard as key. One try in 16 finds it.
func neighbourOf(key string, i int) string {
	for try := 0; ; try++ {
		if other := fmt.Sprintf("%0990d-%d", i, try); store.ShardOf(other) == store.ShardOf(key) {
			return other
		}
	}
}

func (s *counterSuite) TestOutageIsBackfilledIntoItsOwnSeconds() {
	writer, l := s.linkedServer(s.manual(time.Minute))
	reader := s.server(s.manual(time.Minute))
	l.cut()
	for second := range int64(10) {
		s.clock.Set(at(second))
		s.add(writer, "k", 5)
		s.Require().ErrorIs(s.briefly(writer.Flush), aggregator.ErrUnavailable)
	}
	s.Require().ErrorIs(errOf(writer.Count(s.ctx(), "k", time.Minute)), aggregator.ErrUnavailable)
	s.EqualValues(50, writer.Stats().Pending)

	s.clock.Set(at(15))
	l.restore()
	s.awaitFlush(writer)
	for _, step := range []struct{ second, want int64 }{{15, 50}, {64, 25}, {69, 0}} {
		s.clock.Set(at(step.second))
		s.Equal(step.want, s.count(reader, "k", time.Minute), "at %d", step.second)
	}
}

func (s *counterSuite) TestSilentRedisHoldsNoCallPastItsDeadline() {
	for name, joined := range map[string]bool{"from the start": false, "later": true} {
		s.Run(name, func() {
			rdb, l := s.faultyClient()
			if !joined {
				l.set((*harness.Proxy).Silence)
			}
			c := s.serverOn(rdb, s.manual(time.Hour))
			if joined {
				s.Zero(s.count(c, "k", time.Minute))
				l.set((*harness.Proxy).Silence)
			}
			s.add(c, "k", 40)

			// A call that waited for go-redis instead would take 3 s or more.
			cutShort := func(name string, call call) error {
				began := time.Now()
				err := s.briefly(call)
				s.Less(time.Since(began), 2*time.Second, name)
				s.Require().ErrorIs(err, aggregator.ErrUnavailable, name)
				s.Require().ErrorIs(err, context.DeadlineExceeded, name)
				return err
			}
			calls := callsToRedis(c)
			calls["List"] = func(ctx context.Context) error { return errOf(aggregator.List(ctx, rdb)) }
			calls["Open"] = func(ctx context.Context) error { return errOf(aggregator.Open(ctx, rdb, s.name)) }
			for name, call := range calls {
				_ = cutShort(name, call)
			}
			c.Hit("k")
			c.Hit("new")
			s.Require().ErrorContains(cutShort("Close", c.Close), "42 hits unsent")

			l.restore()
			harness.Await(s.T(), "a Close that works", func() error { return c.Close(s.ctx()) })
			s.EqualValues(42, s.total(s.server(s.manual(time.Hour)), time.Minute))
		})
	}
}
