package counter_test

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

// scanCounter returns a server, and a function that says how many buckets it has begun to scan since it was last called.
func (s *counterSuite) scanCounter(cfg aggregator.Config) (c *aggregator.Counter, scanned func() int) {
	var n atomic.Int64
	c = s.serverOn(s.client(afterTrip(func(cmds []redis.Cmder) {
		for _, cmd := range cmds {
			if isScan(cmd) && cmd.Args()[2] == uint64(0) {
				n.Add(1)
			}
		}
	})), cfg)
	return c, func() int { return int(n.Swap(0)) }
}

func (s *counterSuite) TestARepeatedTopReadsOnlyWhatChanged() {
	for _, retention := range []time.Duration{time.Hour, fourHundredDays} {
		s.Run(retention.String(), func() {
			s.clock.Set(at(1810))
			writer := s.server(s.manual(retention))
			reader, scanned := s.scanCounter(s.manual(retention))
			for _, second := range []int64{-1789, -1780, -600, 300, 1805} {
				s.addAt(writer, "k", 1, at(second))
			}
			expect := func(count int64, buckets int, why string) {
				s.flush(writer)
				s.Equal([]aggregator.Entry{{Key: "k", Count: count}}, s.topOf(reader, "", time.Hour, 5), why)
				s.Equal(buckets, scanned(), why)
			}
			expect(5, 4, "the first")
			expect(5, 0, "no change")
			s.clock.Advance(time.Second)
			expect(4, 0, "a hit leaves the window")
			s.add(writer, "k", 10)
			expect(14, 1, "a new hit")
			s.addAt(writer, "k", 100, at(301))
			expect(114, 1, "a late hit")
		})
	}
}

func (s *counterSuite) TestARepeatedTopSeesChangesThatCancelOutInTheTotal() {
	s.clock.Set(at(1810))
	c, keys := s.server(s.manual(48*time.Hour)), keysOfOneShard(2)
	s.addAt(c, keys[0], 3, at(300))
	s.Equal([]aggregator.Entry{{Key: keys[0], Count: 3}}, s.topOf(c, "", time.Hour, 5))
	s.Require().NoError(c.Reset(s.ctx(), keys[0]))
	s.addAt(c, keys[1], 3, at(300))
	s.Equal([]aggregator.Entry{{Key: keys[1], Count: 3}}, s.topOf(c, "", time.Hour, 5))
}

func (s *counterSuite) TestWhatTopKeepsGivesWayToHits() {
	const maxMemory = 512 << 10
	cfg := s.manual(time.Hour)
	writer := s.server(cfg)
	s.addToEach(writer, numberedKeys(3000), 1)
	s.flush(writer)
	cfg.MaxMemory = maxMemory
	rdb, link := s.faultyClient()
	c, idle := s.serverOn(rdb, cfg), s.serverOn(rdb, cfg)
	s.flush(c, idle)
	for range 2 {
		s.Len(s.topOf(c, "", time.Minute, 5000), 3000)
		s.InDelta(maxMemory*3/8, c.Stats().Memory, maxMemory/8, "as many shards as fit in half")
	}

	link.cut()
	for i, key := range numberedKeys(5000) {
		c.Hit(key)
		idle.Hit(key)
		if i == 100 { // with a failed batch in each shard no more is sealed, so timing decides nothing
			s.Require().Error(c.Flush(s.ctx()))
			s.Require().Error(idle.Flush(s.ctx()))
		}
	}
	s.Positive(idle.Stats().Refused)
	s.InEpsilon(idle.Stats().Accepted, c.Stats().Accepted, 0.05)
	s.LessOrEqual(c.Stats().Memory, int64(maxMemory))
}

// One reader asks the same questions again and again, while time passes and hits
// come late into every level.
func (s *counterSuite) TestRankingsAcrossLevelsEqualAPlainList() {
	const day = 24 * time.Hour
	random, keys := rand.New(rand.NewPCG(1, 2)), keysOfTwoShards()
	writer, reader := s.server(s.manual(35*day)), s.server(s.manual(35*day))
	spans := []time.Duration{time.Second, 20 * time.Second, 5 * time.Minute, time.Hour, 20 * time.Hour, 34 * day}
	var hits hitList
	for range harness.Scaled(20, 300) {
		s.clock.Advance(time.Duration(random.Int64N(int64(spans[random.IntN(5)]))))
		now := s.clock.Now()
		for range random.IntN(5) {
			hit := aggregator.Hit{Key: keys[random.IntN(len(keys))], N: 1 + random.Int64N(9), Time: now.Add(-time.Duration(random.Int64N(int64(spans[random.IntN(6)]))))}
			s.addAt(writer, hit.Key, hit.N, hit.Time)
			hits = append(hits, hit)
		}
		s.flush(writer)
		end := now.Add(time.Second)
		for window, step := range map[time.Duration]time.Duration{30 * time.Second: time.Second, time.Hour: time.Second, day: time.Minute, 31 * day: 15 * time.Minute} {
			s.Require().Equal(hits.top(keys, floor(now, step).Add(step-window), end, 4), s.topOf(reader, "", window, 4), "%v at %v", window, now)
		}
		from, to := at(-86_400), floor(now, 15*time.Minute)
		top, err := reader.TopBetween(s.ctx(), "", from, to, 4)
		s.Require().NoError(err)
		s.Require().Equal(hits.top(keys, from, to, 4), top, "up to %v", to)
		counts, all := s.entriesSince(reader, "", from), hits.top(keys, from, end, len(keys))
		s.Require().Len(counts, len(all))
		s.Require().False(slices.ContainsFunc(all, func(e aggregator.Entry) bool { return counts[e.Key] != e.Count }))
	}
}
