package counter_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"

	"github.com/hitring/hitring/aggregator"
)

func (s *counterSuite) TestFlushSurvivesTheLossOfScripts() {
	c, keys, nodes := s.server(s.manual(time.Minute)), numberedKeys(100), s.backend.nodes(s.T())
	for round, forgetful := range [][]redis.UniversalClient{nil, nodes, nodes[len(nodes)-1:]} {
		for _, node := range forgetful {
			s.Require().NoError(node.ScriptFlush(s.ctx()).Err())
		}
		for _, key := range keys {
			c.Hit(key)
		}
		s.flush(c)
		counts, err := s.server(s.manual(time.Minute)).Counts(s.ctx(), keys, time.Minute)
		s.Require().NoError(err)
		s.Equal(slices.Repeat([]int64{int64(round + 1)}, len(keys)), counts)
	}
}

func (s *counterSuite) TestHitsWaitWhileRedisIsFull() {
	c := s.server(s.manual(time.Minute))
	s.add(c, "old", 1)
	s.flush(c)

	s.backend.setFull(s.T(), true)
	s.add(c, "old", 6)
	s.add(c, "new", 3)
	err := c.Flush(s.ctx())
	s.backend.setFull(s.T(), false)
	s.Require().ErrorIs(err, aggregator.ErrUnavailable)
	s.Require().ErrorContains(err, "OOM")
	s.Equal(ledger{Accepted: 10, Stored: 1, Pending: 9}, ledgerOf(c))

	s.flush(c)
	reader := s.server(s.manual(time.Minute))
	s.EqualValues(7, s.count(reader, "old", time.Minute))
	s.EqualValues(3, s.count(reader, "new", time.Minute))
	s.Equal(ledger{Accepted: 10, Stored: 10}, ledgerOf(c))
}

func (s *counterSuite) TestCloseFlushesAndThenRefuses() {
	c := s.server(aggregator.Config{FlushInterval: time.Hour})
	for range 42 {
		c.Hit("k")
	}
	s.Require().NoError(c.Close(s.ctx()))
	s.EqualValues(42, s.count(s.open(), "k", time.Minute))

	s.Require().ErrorIs(c.Add("k", 1), aggregator.ErrClosed)
	for name, call := range callsToRedis(c) {
		s.Require().ErrorIs(call(s.ctx()), aggregator.ErrClosed, name)
	}
	s.Require().NoError(c.Close(s.ctx()))
	s.Equal(ledger{Accepted: 42, Stored: 42, Refused: 1}, ledgerOf(c))
}

// ttls returns every key in Redis but the neighbour's, with its TTL, which is negative if it has none.
func (s *counterSuite) ttls() map[string]time.Duration {
	ttls := make(map[string]time.Duration)
	for _, node := range s.backend.nodes(s.T()) {
		keys, err := node.Keys(s.ctx(), "*").Result()
		s.Require().NoError(err)
		for _, key := range keys {
			if strings.Contains(key, neighbour) {
				continue
			}
			ttls[key], err = node.TTL(s.ctx(), key).Result()
			s.Require().NoError(err)
		}
	}
	return ttls
}

func (s *counterSuite) TestEveryKeyInRedisExpiresSoonAfterRetention() {
	const retention, slack, indexSlack = 5 * time.Minute, 70 * time.Second, 100 * time.Second
	c := s.server(s.manual(retention))
	for _, key := range numberedKeys(8) {
		c.Hit(key)
		s.addAt(c, key, 1, at(-200))
	}
	s.Require().NoError(c.Reset(s.ctx(), "key-0"))
	s.flush(c)

	ttls := s.ttls()
	s.Greater(len(ttls), 4)
	for key, ttl := range ttls {
		longest := retention + slack
		if strings.HasSuffix(key, ":counters") {
			longest = retention + indexSlack
		}
		s.Positive(ttl, key)
		s.LessOrEqual(ttl, longest, key)
	}
}

func (s *counterSuite) TestRestartsLeaveNothingThatLasts() {
	cfg := s.manual(time.Minute)
	cfg.FlushInterval = time.Minute
	rdb := s.client()
	var crashed []*aggregator.Counter
	for restart := range 100 {
		c := s.serverOn(rdb, cfg)
		c.Hit("k")
		if restart%10 == 0 {
			s.flush(c)
			crashed = append(crashed, c)
		} else {
			s.Require().NoError(c.Close(s.ctx()))
		}
	}
	s.Require().NoError(rdb.Close()) // the rest never get to leave

	survivor := s.server(cfg)
	s.flush(survivor)
	s.EqualValues(100, s.count(survivor, "k", time.Minute))
	s.Len(s.servers(survivor), len(crashed)+1)
	s.clock.Advance(10 * time.Minute)
	s.flush(survivor)
	s.Len(s.servers(survivor), 1)

	ttls := s.ttls()
	s.Len(ttls, 3, "one bucket, the registry and the index")
	for key, ttl := range ttls {
		s.Positive(ttl, key)
	}
}

func (s *counterSuite) TestShortRetentionWritesForTheLongest() {
	long := s.server(s.manual(time.Hour))
	s.flush(long)
	short := s.server(s.manual(time.Minute))
	s.add(short, "k", 5)
	s.flush(short)
	s.add(short, "k", 2)
	s.clock.Advance(2 * time.Minute) // these leave the short Retention unsent
	s.flush(short)
	s.requireWholeHour(long, 7)
}

func (s *counterSuite) TestLongerRetentionProlongsWhatIsStored() {
	short := s.server(s.manual(time.Minute))
	s.add(short, "k", 5)
	s.Require().NoError(short.Close(s.ctx()))
	long := s.server(s.manual(time.Hour))
	s.flush(long, long)
	s.requireWholeHour(long, 5)
}

// requireWholeHour checks that hits of second 0 last an hour, by TTL and by count.
func (s *counterSuite) requireWholeHour(c *aggregator.Counter, want int64) {
	for key, ttl := range s.ttls() {
		s.Greater(ttl, at(3600).Sub(s.clock.Now()), key)
	}
	s.clock.Set(at(3599))
	s.Equal(want, s.count(c, "k", time.Hour))
}

func (s *counterSuite) TestIdleCounterMakesOneRoundTripPerFlushInterval() {
	const interval = 200 * time.Millisecond
	var trips atomic.Int64
	c := s.serverOn(s.client(afterTrip(func([]redis.Cmder) { trips.Add(1) })), aggregator.Config{FlushInterval: interval})
	for _, key := range numberedKeys(1000) {
		c.Hit(key)
	}
	s.flush(c)

	perInterval := int64(1)
	if len(s.backend.addrs) > 1 {
		perInterval = 2 // the marks that it checks may be on another primary than the registry
	}
	// Opening a connection takes round trips too, so the first stretch may be over.
	s.Require().EventuallyWithT(func(t *assert.CollectT) {
		began, before := time.Now(), trips.Load()
		time.Sleep(8 * interval)
		made := trips.Load() - before
		assert.Positive(t, made)
		assert.LessOrEqual(t, made, perInterval*int64(time.Since(began)/interval+1))
	}, 30*interval, poll)
}
