package counter_test

import (
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/local"
)

func (s *counterSuite) TestOneWriteAnswersEveryWindow() {
	writer, reader := s.server(s.manual(time.Hour)), s.server(s.manual(time.Hour))
	for _, second := range []int64{100, 100, 101, 120, 3600, 3600, 3659} {
		s.clock.Set(at(second))
		writer.Hit("k")
	}
	windows := func(c *aggregator.Counter) []int64 {
		return []int64{s.count(c, "k", time.Second), s.count(c, "k", time.Minute), s.count(c, "k", time.Hour)}
	}
	s.Equal([]int64{1, 3, 7}, windows(writer), "unflushed")
	s.flush(writer)
	s.Equal([]int64{1, 3, 7}, windows(writer), "flushed")
	s.Equal([]int64{1, 3, 7}, windows(reader), "on another server")
}

func (s *counterSuite) TestHitLeavesTheWindowAtItsEdgeAsInARing() {
	ring, err := local.NewRing(time.Minute)
	s.Require().NoError(err)
	s.Require().NoError(ring.AddAt(1, at(100)))
	s.clock.Set(at(100))
	flushed, unflushed := s.server(s.manual(time.Minute)), s.server(s.manual(time.Minute))
	flushed.Hit("flushed")
	unflushed.Hit("unflushed")
	s.flush(flushed)

	for _, step := range []struct {
		now  time.Time
		want int64
	}{{at(100), 1}, {at(160).Add(-time.Millisecond), 1}, {at(160), 0}} {
		s.clock.Set(step.now)
		inRing, err := ring.CountAt(time.Minute, step.now)
		s.Require().NoError(err)
		s.Equal(step.want, inRing, step.now)
		s.Equal(step.want, s.count(unflushed, "flushed", time.Minute), step.now)
		s.Equal(step.want, s.count(unflushed, "unflushed", time.Minute), step.now)
	}
}

func (s *counterSuite) TestOldHitsDoNotReturnAfterAGap() {
	for _, gap := range []time.Duration{60 * time.Second, 61 * time.Second, 2 * time.Minute, 24 * time.Hour} {
		s.Run(gap.String(), func() {
			c := s.server(s.manual(time.Minute))
			s.add(c, "flushed", 5)
			s.flush(c)
			s.add(c, "unflushed", 5)
			s.clock.Advance(gap)
			for _, key := range []string{"flushed", "unflushed"} {
				c.Hit(key)
				s.EqualValues(1, s.count(c, key, time.Minute), key)
			}
			s.flush(c)
			s.EqualValues(2, s.total(c, time.Minute))
			s.Equal(ledger{Accepted: 12, Stored: 7, Dropped: 5}, ledgerOf(c))
		})
	}
}

func (s *counterSuite) TestLateHitsKeepTheirSecondWhileInsideRetention() {
	s.clock.Set(at(1000))
	c := s.server(s.manual(time.Minute))
	s.addAt(c, "k", 1, at(1000))
	s.addAt(c, "k", 1, at(999))
	s.Require().ErrorIs(c.AddAt("k", 1, at(400)), aggregator.ErrWindow)
	s.addAt(c, "k", 1, at(1000))
	s.flush(c)
	s.EqualValues(3, s.count(c, "k", time.Minute))
	s.EqualValues(2, s.count(c, "k", time.Second))
	s.Equal(ledger{Accepted: 3, Stored: 3, Refused: 1}, ledgerOf(c))
}

func (s *counterSuite) TestAddAtTakesFromRetentionToTwoSecondsAhead() {
	c := s.server(s.manual(time.Minute))
	s.Require().ErrorIs(c.AddAt("k", 1, at(-59).Add(-1)), aggregator.ErrWindow)
	s.addAt(c, "k", 10, at(-59))
	s.addAt(c, "k", 100, at(2))
	s.Require().ErrorIs(c.AddAt("k", 1, at(2).Add(1)), aggregator.ErrWindow)
	s.Require().ErrorIs(c.AddAt("k", 1, time.Time{}), aggregator.ErrWindow)
	s.flush(c)
	s.EqualValues(10, s.count(c, "k", time.Minute))
	s.clock.Set(at(2))
	s.EqualValues(100, s.count(c, "k", time.Minute))
}

// skew shifts Redis's replies to TIME.
func skew(by time.Duration) afterTrip {
	return func(cmds []redis.Cmder) {
		for _, cmd := range cmds {
			if clock, ok := cmd.(*redis.TimeCmd); ok {
				clock.SetVal(clock.Val().Add(by))
			}
		}
	}
}

func (s *counterSuite) TestHitsAreStampedByTheClockOfRedis() {
	for _, offset := range []time.Duration{10 * time.Minute, -10 * time.Minute} {
		s.Run(offset.String(), func() {
			var cfg aggregator.Config
			steady := s.serverOn(s.client(skew(offset)), cfg)
			s.Zero(s.count(steady, "steady", time.Second))
			s.InDelta(offset, steady.Stats().ClockOffset, float64(2*time.Second))

			// This one counts before Redis has answered it, and exits at once.
			began, counted := time.Now(), make(chan struct{})
			brief := s.serverOn(s.client(afterTrip(func([]redis.Cmder) { <-counted }), skew(offset)), cfg)
			s.add(brief, "brief", 3)
			close(counted)
			s.Require().NoError(brief.Close(s.ctx()))
			s.add(steady, "steady", 3)

			// An estimate of a clock is as uncertain as its round trip is long.
			ended := time.Now()
			from := began.Add(offset - ended.Sub(began)).Truncate(time.Second)
			for _, key := range []string{"brief", "steady"} {
				points, err := steady.Series(s.ctx(), key, time.Hour, time.Second)
				s.Require().NoError(err)
				var sum int64
				for _, p := range points {
					if sum += p.Count; p.Count > 0 {
						s.WithinRange(p.Time, from, ended.Add(offset), key)
					}
				}
				s.EqualValues(3, sum, key)
			}
		})
	}
}

func (s *counterSuite) TestClockSteppingBackLosesNothing() {
	s.clock.Set(at(65))
	c := s.server(s.manual(time.Minute))
	s.add(c, "flushed", 5)
	s.flush(c)
	s.add(c, "unflushed", 5)
	s.clock.Set(at(55))
	s.add(c, "flushed", 3)
	s.add(c, "unflushed", 3)
	s.flush(c)
	s.clock.Set(at(65))
	s.EqualValues(8, s.count(c, "flushed", time.Minute))
	s.EqualValues(8, s.count(c, "unflushed", time.Minute))
}
