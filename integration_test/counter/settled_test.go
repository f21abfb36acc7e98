package counter_test

import (
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

func (s *counterSuite) settled(c *aggregator.Counter) time.Time {
	s.T().Helper()
	settled, err := c.Settled(s.ctx())
	s.Require().NoError(err)
	return settled
}

func (s *counterSuite) TestSettledIsExactAndTrailsByAtMostOneAndAHalfSeconds() {
	var writers [3]*aggregator.Counter
	for i := range writers {
		writers[i] = s.server(aggregator.Config{})
		s.flush(writers[i])
	}
	reader := s.open()
	start := reader.Now().Truncate(time.Second).Add(-time.Minute)
	upTo := func(edge time.Time) int64 {
		n, err := reader.Between(s.ctx(), "k", start, edge)
		s.Require().NoError(err)
		return n
	}

	// A busy machine can delay any one flush, so the bound has to hold for three
	// seconds on end. The count has to be exact throughout.
	var sent int64
	firstRead := make(map[time.Time]int64)
	for began, late := time.Now(), time.Now(); time.Since(late) < 3*time.Second; time.Sleep(poll) {
		s.Require().Less(time.Since(began), patience, "Settled keeps falling behind")
		for _, c := range writers {
			c.Hit("k")
			sent++
		}
		now, settled := reader.Now(), s.settled(reader)
		if now.Sub(settled) > 1500*time.Millisecond {
			late = time.Now()
		}
		if _, ok := firstRead[settled]; !ok {
			firstRead[settled] = upTo(settled)
		}
	}
	s.flush(writers[:]...)
	s.Equal(sent, s.count(writers[0], "k", time.Hour))
	s.GreaterOrEqual(len(firstRead), 3)
	for edge, n := range firstRead {
		s.Equal(upTo(edge), n, "hits before %v", edge)
	}
}

func (s *counterSuite) TestCutOffServerHoldsSettledBackUntilTakenForDead() {
	cfg := s.manual(time.Hour)
	c := s.server(cfg)
	cfg.FlushInterval = time.Minute
	absent, l := s.linkedServer(cfg)
	isLive := func() bool {
		servers := s.servers(c)
		s.Require().Len(servers, 2)
		entry := servers[slices.IndexFunc(servers, func(server aggregator.Server) bool { return !server.Self })]
		s.Equal(s.clock.Now().Sub(entry.Flushed), entry.Lag)
		return entry.Live
	}
	l.cut()
	s.add(absent, "k", 5)

	s.clock.Set(at(190)) // three flush intervals and 10 s
	s.flush(c)
	s.True(isLive())
	s.Equal(at(0), s.settled(c))

	s.clock.Set(at(191))
	s.flush(c)
	s.False(isLive())
	s.Equal(at(191), s.settled(c))

	l.restore()
	s.awaitFlush(absent)
	s.flush(absent)
	s.True(isLive())
	s.Equal(at(191), s.settled(c))
	s.EqualValues(5, s.count(c, "k", time.Hour))
}

func (s *counterSuite) TestServerThatCannotWriteHoldsSettledBack() {
	c := s.server(s.manual(time.Hour))
	cfg := s.manual(time.Hour)
	cfg.FlushInterval = 100 * time.Millisecond
	stuck, l := s.linkedServer(cfg)
	l.set((*harness.Proxy).DropRequests) // its reports to the registry still pass
	s.add(stuck, "k", 5)

	s.clock.Set(at(100))
	s.flush(c)
	ctx := s.ctx()
	s.eventually(func(t *assert.CollectT) {
		servers, err := c.Servers(ctx)
		require.NoError(t, err)
		for _, server := range servers {
			assert.True(t, server.Live)
		}
	})
	s.Equal(at(0), s.settled(c))
}
