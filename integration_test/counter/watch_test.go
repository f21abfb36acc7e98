package counter_test

import (
	"context"
	"time"

	"github.com/hitring/hitring/aggregator"
)

type sighting struct {
	aggregator.Entry
	err error
}

// watch returns a function that waits for what Watch yields next. After its end that is the zero value.
func (s *counterSuite) watch(ctx context.Context, c *aggregator.Counter, prefix string, atLeast int64) (next func() sighting) {
	seen := make(chan sighting, 100)
	go func() {
		defer close(seen)
		for entry, err := range c.Watch(ctx, prefix, time.Minute, atLeast) {
			seen <- sighting{entry, err}
		}
	}()
	return func() (next sighting) {
		select {
		case next = <-seen:
		case <-time.After(patience):
			s.FailNow("Watch neither yielded nor ended")
		}
		return next
	}
}

func sightingOf(key string, count int64) sighting {
	return sighting{Entry: aggregator.Entry{Key: key, Count: count}}
}

// Where a key must not come, the test waits for a lower one, which would come after it.
func (s *counterSuite) TestWatchYieldsABurstOnceThatNoServerSeesWhole() {
	a, b, c := s.server(s.manual(time.Hour)), s.server(s.manual(time.Hour)), s.server(s.manual(time.Hour))
	ctx, cancel := context.WithCancel(s.ctx())
	defer cancel()
	s.add(a, "ip/early", 100)
	s.add(a, "user/other", 500)
	s.add(a, "ip/burst", 80)
	next := s.watch(ctx, a, "ip/", 100)
	s.Equal(sightingOf("ip/early", 100), next())

	s.add(b, "ip/burst", 80)
	s.add(c, "ip/burst", 80)
	s.flush(b)
	s.Equal(sightingOf("ip/burst", 160), next())
	s.flush(c)
	s.add(a, "ip/after the third server", 100)
	s.Equal(sightingOf("ip/after the third server", 100), next())

	s.clock.Advance(time.Minute)
	s.add(a, "ip/after the fall", 100)
	s.Equal(sightingOf("ip/after the fall", 100), next())
	s.add(a, "ip/burst", 101)
	s.Equal(sightingOf("ip/burst", 101), next())

	cancel()
	s.Zero(next())
}

func (s *counterSuite) TestWatchOutlastsAnOutageAndEndsWithClose() {
	rdb, link := s.faultyClient()
	c, writer := s.serverOn(rdb, s.manual(time.Hour)), s.server(s.manual(time.Hour))
	s.add(writer, "before", 9)
	s.flush(writer)
	next := s.watch(s.ctx(), c, "", 5)
	s.Equal(sightingOf("before", 9), next())

	link.cut()
	s.Require().ErrorIs(next().err, aggregator.ErrUnavailable)
	s.add(writer, "during", 5)
	s.flush(writer)
	link.restore()
	s.Equal(sightingOf("during", 5), next())

	s.Require().NoError(c.Close(s.ctx()))
	s.Require().ErrorIs(next().err, aggregator.ErrClosed)
	s.Zero(next())
	s.Eventually(func() bool { return c.Stats().Memory == 0 }, patience, poll, "Close frees what was kept")
}
