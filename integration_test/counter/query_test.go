package counter_test

import (
	"context"
	"strconv"
	"time"

	"github.com/hitring/hitring/aggregator"
)

type call = func(context.Context) error

func errOf[T any](_ T, err error) error { return err }

// windowQueries returns every method that takes a window.
func windowQueries(c *aggregator.Counter, window time.Duration) map[string]call {
	step := c.Info().Resolution
	return map[string]call{
		"Count":       func(ctx context.Context) error { return errOf(c.Count(ctx, "k", window)) },
		"Counts":      func(ctx context.Context) error { return errOf(c.Counts(ctx, []string{"k", "l"}, window)) },
		"Total":       func(ctx context.Context) error { return errOf(c.Total(ctx, window)) },
		"Series":      func(ctx context.Context) error { return errOf(c.Series(ctx, "k", window, step)) },
		"TotalSeries": func(ctx context.Context) error { return errOf(c.TotalSeries(ctx, window, step)) },
		"Top":         func(ctx context.Context) error { return errOf(c.Top(ctx, window, 3)) },
		"Estimate":    func(ctx context.Context) error { return errOf(c.Estimate(ctx, "k", window)) },
	}
}

// callsToRedis returns every method but Close that waits for Redis.
func callsToRedis(c *aggregator.Counter) map[string]call {
	calls := windowQueries(c, time.Minute)
	edge := c.Now().Truncate(time.Minute)
	calls["Between"] = func(ctx context.Context) error { return errOf(c.Between(ctx, "k", edge.Add(-time.Minute), edge)) }
	calls["Servers"] = func(ctx context.Context) error { return errOf(c.Servers(ctx)) }
	calls["Settled"] = func(ctx context.Context) error { return errOf(c.Settled(ctx)) }
	calls["Reset"] = func(ctx context.Context) error { return c.Reset(ctx, "k") }
	calls["Flush"] = c.Flush
	return calls
}

// atEachResolution runs a test once for each width of a slot.
func (s *counterSuite) atEachResolution(slots int64, test func(cfg aggregator.Config)) {
	for _, resolution := range []time.Duration{time.Second, time.Minute, time.Hour} {
		s.Run(resolution.String(), func() {
			cfg := s.manual(time.Duration(slots) * resolution)
			cfg.Resolution = resolution
			test(cfg)
		})
	}
}

func (s *counterSuite) TestWindowIsNeverClampedOrRounded() {
	s.atEachResolution(60, func(cfg aggregator.Config) {
		c, slot := s.server(cfg), cfg.Resolution
		for window, want := range map[time.Duration]error{
			slot: nil, 60 * slot: nil,
			0: aggregator.ErrWindow, -slot: aggregator.ErrWindow, slot / 2: aggregator.ErrWindow,
			slot + 1: aggregator.ErrWindow, 61 * slot: aggregator.ErrWindow, 120 * slot: aggregator.ErrWindow,
		} {
			for name, query := range windowQueries(c, window) {
				s.Require().ErrorIs(query(s.ctx()), want, "%s of %v", name, window)
			}
		}
		for _, step := range []time.Duration{0, -slot, slot + slot/2, 11 * slot} {
			s.Require().ErrorIs(errOf(c.Series(s.ctx(), "k", 10*slot, step)), aggregator.ErrWindow, "step %v", step)
		}
	})
}

func (s *counterSuite) TestBetweenTakesOnlyEdgesInsideRetention() {
	s.atEachResolution(60, func(cfg aggregator.Config) {
		c, slot := s.server(cfg), cfg.Resolution
		for _, tc := range []struct {
			name     string
			from, to time.Duration
			want     error
		}{
			{"all of Retention", -59 * slot, slot, nil},
			{"one slot", 0, slot, nil},
			{"too old", -60 * slot, 0, aggregator.ErrWindow},
			{"up to a later time", 0, 2*slot + 1, nil},
			{"in the future", slot, 2 * slot, aggregator.ErrWindow},
			{"empty", 0, 0, aggregator.ErrWindow},
			{"backwards", 0, -slot, aggregator.ErrWindow},
			{"from inside a slot", -slot / 2, slot, aggregator.ErrWindow},
			{"to inside a past slot", -5 * slot, -3*slot + 1, aggregator.ErrWindow},
		} {
			s.Require().ErrorIs(errOf(c.Between(s.ctx(), "k", at(0).Add(tc.from), at(0).Add(tc.to))), tc.want, tc.name)
		}
	})
}

func (s *counterSuite) TestSeriesMarksStepsThatAreCutOrUnsettled() {
	c, slow := s.server(s.manual(time.Hour)), s.server(s.manual(time.Hour))
	s.clock.Set(at(35))
	s.flush(slow)
	s.clock.Set(at(44))
	for _, second := range []int64{4, 5, 10, 19, 30, 44} {
		s.addAt(c, "k", 1, at(second))
	}
	s.flush(c)
	points, err := c.Series(s.ctx(), "k", 40*time.Second, 10*time.Second)
	s.Require().NoError(err)
	s.Equal([]aggregator.Point{
		{Time: at(0), Count: 1, Partial: true}, // the window begins at 5
		{Time: at(10), Count: 2},
		{Time: at(20)},
		{Time: at(30), Count: 1, Partial: true}, // one server has flushed only to 35
		{Time: at(40), Count: 1, Partial: true},
	}, points)
}

func (s *counterSuite) TestTopFindsAKeyThatLeadsOnNoServer() {
	var c *aggregator.Counter
	for i := range 3 {
		c = s.server(s.manual(time.Minute))
		s.add(c, "everywhere", 4)
		s.add(c, "only-on-"+strconv.Itoa(2-i), 10)
		s.flush(c)
	}
	top, err := c.Top(s.ctx(), time.Minute, 3)
	s.Require().NoError(err)
	s.Equal([]aggregator.Entry{{Key: "everywhere", Count: 12}, {Key: "only-on-0", Count: 10}, {Key: "only-on-1", Count: 10}}, top)
	for _, n := range []int{-1, 0, aggregator.MaxTop + 1} {
		s.Require().ErrorIs(errOf(c.Top(s.ctx(), time.Minute, n)), aggregator.ErrInvalid)
	}
}

func (s *counterSuite) TestTopAndCountsReadMoreKeysThanOneStepHolds() {
	c, keys := s.server(s.manual(time.Minute)), numberedKeys(10_000)
	want := make([]int64, len(keys))
	for i, key := range keys {
		want[i] = int64(len(keys) - i)
		s.add(c, key, want[i])
	}
	top, err := c.Top(s.ctx(), time.Second, aggregator.MaxTop)
	s.Require().NoError(err)
	s.Require().Len(top, len(keys))
	for i, entry := range top {
		s.Require().Equal(aggregator.Entry{Key: keys[i], Count: want[i]}, entry)
	}
	counts, err := c.Counts(s.ctx(), keys, time.Second)
	s.Require().NoError(err)
	s.Equal(want, counts)
}
