package counter_test

import (
	"context"
	"strings"
	"time"
	_ "time/tzdata"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
)

func (s *counterSuite) zone(name string) *time.Location {
	zone, err := time.LoadLocation(name)
	s.Require().NoError(err)
	return zone
}

// byDay returns a key's counts for so many days from a midnight, in its zone.
func (s *counterSuite) byDay(c *aggregator.Counter, key string, first time.Time, days int) (counts []int64) {
	var edges []time.Time
	for i := range days + 1 {
		edges = append(edges, first.AddDate(0, 0, i))
	}
	points, err := c.SeriesAt(s.ctx(), key, edges)
	s.Require().NoError(err)
	for i, p := range points {
		s.Equal(edges[i], p.Time)
		counts = append(counts, p.Count)
	}
	return counts
}

func (s *counterSuite) TestADayInNewYorkHas23Or25Hours() {
	zone := s.zone("America/New_York")
	s.clock.Set(time.Date(2027, 12, 1, 0, 0, 0, 0, zone))
	c := s.server(s.manual(400 * day))
	for eve, want := range map[time.Time][]int64{
		time.Date(2027, 3, 13, 0, 0, 0, 0, zone): {24, 23, 24},
		time.Date(2027, 11, 6, 0, 0, 0, 0, zone): {24, 25, 24},
	} {
		for hour := range time.Duration(80) {
			s.addAt(c, "k", 1, eve.Add((hour-2)*time.Hour))
		}
		s.Equal(want, s.byDay(c, "k", eve, 3))
		s.flush(c)
		s.Equal(want, s.byDay(c, "k", eve, 3))
	}
}

func (s *counterSuite) TestMidnightInKolkataSplitsTwoSecondsForGood() {
	eve := time.Date(2027, 2, 9, 0, 0, 0, 0, s.zone("Asia/Kolkata"))
	s.clock.Set(eve.Add(day - time.Second))
	c := s.server(s.manual(400 * day))
	s.add(c, "k", 1)
	s.clock.Advance(time.Second)
	s.add(c, "k", 2)
	s.flush(c)
	for _, wait := range []time.Duration{time.Second, 2 * time.Hour, 40 * day} {
		s.pass(wait)
		s.Equal([]int64{1, 2}, s.byDay(c, "k", eve, 2), "after %v", wait)
	}
}

func (s *counterSuite) TestWhatNoLevelHoldsIsAnErrorThatNamesTheStep() {
	c := s.server(s.manual(400 * day))
	now := s.clock.Now()
	for _, test := range []struct {
		length time.Duration
		step   string
	}{
		{1500 * time.Millisecond, " 1s"},
		{2*time.Hour + time.Second, " 1m0s"},
		{3*day + time.Minute, " 15m0s"},
		{399*day + time.Second, " 15m0s"},
	} {
		edge := now.Add(-test.length)
		calls := windowQueries(c, test.length)
		calls["Between from"] = func(ctx context.Context) error { return errOf(c.Between(ctx, "k", edge, now)) }
		calls["Between to"] = func(ctx context.Context) error { return errOf(c.Between(ctx, "k", now.Add(-399*day-quarter), edge)) }
		calls["SeriesAt"] = func(ctx context.Context) error { return errOf(c.SeriesAt(ctx, "k", []time.Time{edge, now})) }
		calls["a step"] = func(ctx context.Context) error {
			return errOf(c.Series(ctx, "k", test.length.Truncate(quarter)+quarter, test.length))
		}
		for name, call := range calls {
			err := call(s.ctx())
			s.Require().ErrorIs(err, aggregator.ErrWindow, "%s of %v", name, test.length)
			s.Require().ErrorContains(err, test.step, "%s of %v", name, test.length)
		}
	}
}

func (s *counterSuite) TestARangeThatEndsWhereAFineLevelBeginsHasItsLateHits() {
	s.clock.Set(at(7*60 + 30))
	c := s.server(s.manual(400 * day))
	for key, end := range map[string]time.Time{"seconds": at(7*60 + 40).Add(-time.Hour), "minutes": at(10 * 60).Add(-2 * day)} {
		s.addAt(c, key, 1, floor(end, map[string]time.Duration{"seconds": time.Minute, "minutes": quarter}[key]))
		s.flush(c)
		count, err := c.Between(s.ctx(), key, at(0).Add(-5*day), end)
		s.Require().NoError(err)
		s.EqualValues(1, count, key)
	}
}

func (s *counterSuite) TestLengtheningInARollingDeployNeverReadsLow() {
	h := s.newLongHistory(time.Second, 35*day)
	short := s.manual(time.Hour)
	servers := []*aggregator.Counter{s.server(short), s.server(short), s.server(short)}
	write := func(wait time.Duration) {
		for _, c := range servers {
			h.add(c, h.key(), 1+h.rng.Int64N(100))
		}
		for _, c := range servers {
			s.awaitFlush(c)
		}
		s.pass(wait)
	}
	for range 3 {
		write(17 * time.Minute)
	}
	for i := range servers {
		h.add(servers[len(servers)-1], h.key(), 7) // held by a server that has not heard the news
		next := s.server(h.cfg)
		s.awaitFlush(next) // it prolongs every bucket, which a busy miniredis may not answer in time
		s.awaitFlush(servers[len(servers)-1])
		h.checkWindow(next, h.cfg.Retention)
		s.Require().NoError(servers[i].Close(s.ctx()))
		servers[i] = next
		write(11 * time.Minute)
	}
	for _, wait := range []time.Duration{2 * time.Hour, 3 * day, 30 * day} {
		write(wait)
		h.checkWindow(servers[0], h.cfg.Retention)
	}
	h.checkWhole(servers[1])
}

func (s *counterSuite) TestAnOutageLongerThanTheFineLevelsLosesNothing() {
	h := s.newLongHistory(time.Second, 35*day)
	c, link := s.linkedServer(h.cfg)
	for _, key := range numberedKeys(16) {
		h.hits = append(h.hits, aggregator.Hit{Key: key, N: 1, Time: s.clock.Now()}) // linkedServer's
	}
	link.cut()
	for _, wait := range []time.Duration{time.Minute, 2 * time.Hour, 3 * day} {
		h.add(c, h.key(), 5)
		s.Require().Error(s.briefly(c.Flush))
		h.add(c, h.key(), 3)
		s.pass(wait)
	}
	link.restore()
	s.awaitFlush(c)
	h.checkWhole(s.server(h.cfg))
	s.Equal(ledger{Accepted: 16 + 24, Stored: 16 + 24}, ledgerOf(c))
}

func (s *counterSuite) TestAPrefixIsAllThatAnACLNeedsToAllow() {
	rdb := s.client()
	if s.backend.mini == nil { // miniredis has no ACL, and there the keys' names have to show it
		for _, node := range s.backend.nodes(s.T()) {
			s.Require().NoError(node.Do(s.ctx(), "acl", "setuser", "shop", "reset", "on", ">secret", "~shop:*", "+@all").Err())
		}
		rdb = redis.NewUniversalClient(&redis.UniversalOptions{Addrs: s.backend.addrs, Username: "shop", Password: "secret"})
		s.T().Cleanup(func() { rdb.Close() })
		s.Require().True(redis.IsPermissionError(rdb.Get(s.ctx(), "other").Err()))
	}
	s.clock.Set(time.Now()) // Open goes by the clock of Redis
	cfg := s.manual(35 * day)
	cfg.Prefix = "shop:"
	c := s.serverOn(rdb, cfg)
	for name, call := range callsToRedis(c) {
		s.add(c, "k", 1)
		s.Require().NoError(call(s.ctx()), name)
	}
	s.add(c, "kept", 4)
	s.flush(c)
	opened, err := aggregator.Open(s.ctx(), rdb, s.name, aggregator.WithPrefix("shop:"))
	s.Require().NoError(err)
	closeAtEnd(s.T(), opened)
	s.EqualValues(4, s.count(opened, "kept", 35*day))
	listed, err := aggregator.List(s.ctx(), rdb, aggregator.WithPrefix("shop:"))
	s.Require().NoError(err)
	s.Equal([]aggregator.Info{c.Info()}, listed)
	for key := range s.ttls() {
		s.True(strings.HasPrefix(key, "shop:"), key)
	}

	for _, prefix := range []string{"", "shop", "shop:eu:", "*"} {
		listed, err := aggregator.List(s.ctx(), s.client(), aggregator.WithPrefix(prefix))
		s.Require().NoError(err)
		s.Empty(listed, prefix)
		_, err = aggregator.Open(s.ctx(), s.client(), s.name, aggregator.WithPrefix(prefix))
		s.Require().ErrorIs(err, aggregator.ErrNotFound, prefix)
	}
	s.Zero(s.count(s.server(s.manual(35*day)), "kept", 35*day))
}
