package counter_test

import (
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hitring/hitring/aggregator"
)

func (s *counterSuite) estimate(c *aggregator.Counter, key string, window time.Duration) aggregator.Estimate {
	s.T().Helper()
	estimate, err := c.Estimate(s.ctx(), key, window)
	s.Require().NoError(err)
	return estimate
}

func (s *counterSuite) TestEstimateLoadsAKeyOnceForAllCallers() {
	writer := s.server(s.manual(time.Minute))
	s.add(writer, "k", 5)
	s.flush(writer)

	var loads atomic.Int64
	c := s.serverOn(s.client(afterReadOf("k", func() {
		loads.Add(1)
		time.Sleep(200 * time.Millisecond) // so that the other callers arrive meanwhile
	})), s.manual(time.Minute))

	var g errgroup.Group
	t, ctx := s.T(), s.ctx()
	for range 50 {
		g.Go(func() error {
			for range 100 {
				estimate, err := c.Estimate(ctx, "k", time.Minute)
				if err != nil || !assert.EqualValues(t, 5, estimate.Count) {
					return err
				}
			}
			return nil
		})
	}
	s.Require().NoError(g.Wait())
	s.Positive(loads.Load())
	// Callers that just miss the load share a second, and a refresh reads each of three buckets.
	s.LessOrEqual(loads.Load(), int64(5))
}

func (s *counterSuite) TestEstimateHasOwnHitsAtOnceAndOnce() {
	c := s.server(s.manual(time.Hour))
	s.add(c, "k", 1)
	s.flush(c)
	s.add(c, "k", 10)
	s.EqualValues(11, s.estimate(c, "k", time.Minute).Count)
	s.add(c, "k", 100)
	s.addAt(c, "k", 1000, at(-600))
	s.EqualValues(111, s.estimate(c, "k", time.Minute).Count)
	s.EqualValues(1111, s.estimate(c, "k", time.Hour).Count, "a longer window")
	s.flush(c)
	s.EqualValues(1111, s.estimate(c, "k", time.Hour).Count, "flushed")
	s.Require().NoError(c.Reset(s.ctx(), "k"))
	s.Zero(s.estimate(c, "k", time.Hour).Count, "reset")
}

func (s *counterSuite) TestEstimateSlidesAndAgesThroughAnOutage() {
	other := s.server(s.manual(time.Minute))
	s.addAt(other, "k", 100, at(-50))
	s.add(other, "k", 10)
	s.flush(other)
	c, l := s.linkedServer(s.manual(time.Minute))
	s.Equal(aggregator.Estimate{Count: 110}, s.estimate(c, "k", time.Minute))

	l.cut()
	s.Require().ErrorIs(errOf(c.Estimate(s.ctx(), "never loaded", time.Minute)), aggregator.ErrUnavailable)
	s.clock.Set(at(9))
	c.Hit("k")
	s.Equal(aggregator.Estimate{Count: 111, Age: 9 * time.Second}, s.estimate(c, "k", time.Minute))
	s.clock.Set(at(10))
	s.add(other, "k", 1000)
	s.flush(other)
	s.Equal(aggregator.Estimate{Count: 11, Age: 10 * time.Second}, s.estimate(c, "k", time.Minute))

	l.restore()
	ctx := s.ctx()
	s.eventually(func(t *assert.CollectT) {
		estimate, err := c.Estimate(ctx, "k", time.Minute)
		require.NoError(t, err)
		assert.Equal(t, aggregator.Estimate{Count: 1011}, estimate)
	})
}

func (s *counterSuite) TestEstimateSeesBackfillAndResetFromElsewhereWithinTenSeconds() {
	c, other, ctx := s.server(aggregator.Config{}), s.server(aggregator.Config{}), s.ctx()
	// Old buckets are looked at in turn, so both changes touch a run of them.
	backfill := func(key string) {
		for minutes := range time.Duration(6) {
			s.addAt(other, key, 1, other.Now().Add(-(20+minutes)*time.Minute))
		}
		s.flush(other)
	}
	backfill("reset")
	s.EqualValues(6, s.estimate(c, "reset", time.Hour).Count)
	s.Zero(s.estimate(c, "backfilled", time.Hour).Count)
	expect := func(key string, want int64) func(*assert.CollectT) {
		return func(t *assert.CollectT) {
			estimate, err := c.Estimate(ctx, key, time.Hour)
			require.NoError(t, err)
			assert.Equal(t, want, estimate.Count, key)
		}
	}
	// The first refresh reads every bucket, which would hide a slow rotation.
	for refresh := range int64(2) {
		other.Hit("backfilled")
		s.eventually(expect("backfilled", refresh+1))
	}

	backfill("backfilled")
	s.Require().NoError(other.Reset(ctx, "reset"))
	s.EventuallyWithT(func(t *assert.CollectT) {
		expect("backfilled", 8)(t)
		expect("reset", 0)(t)
	}, 10*time.Second, poll)
}
