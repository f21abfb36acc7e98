package counter_test

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

const (
	day     = 24 * time.Hour
	quarter = 15 * time.Minute
)

// longHistory is a history of a counter that has levels. It knows from the
// documented rules alone which windows and edges such a counter takes.
type longHistory struct{ history }

func (s *counterSuite) newLongHistory(resolution, retention time.Duration) *longHistory {
	s.T().Logf("-seed %d", *seed)
	cfg := s.manual(retention)
	cfg.Resolution = resolution
	return &longHistory{history{counterSuite: s, rng: rand.New(rand.NewPCG(*seed, uint64(resolution))), cfg: cfg, keys: keysOfTwoShards()[:4]}}
}

// pass moves the clock on, and has every key in Redis live that much less.
func (s *counterSuite) pass(d time.Duration) {
	const age = `local ttl = redis.call('PTTL', KEYS[1])
		return ttl > 0 and redis.call('PEXPIRE', KEYS[1], string.format('%d', ttl - ARGV[1])) or 0`
	defer s.clock.Advance(d)
	if s.backend.mini != nil {
		s.backend.mini.FastForward(d)
		return
	}
	for _, node := range s.backend.nodes(s.T()) {
		keys, err := node.Keys(s.ctx(), "*").Result()
		s.Require().NoError(err)
		pipe := node.Pipeline()
		for _, key := range keys {
			pipe.Eval(s.ctx(), age, []string{key}, d.Milliseconds())
		}
		_, err = pipe.Exec(s.ctx())
		s.Require().NoError(err)
	}
}

func (s *counterSuite) TestAYearOnThreeServersAgreesWithAListOfHits() {
	for _, resolution := range []time.Duration{time.Second, time.Minute, time.Hour} {
		s.Run(resolution.String(), func() {
			s.emptyRedis()
			h := s.newLongHistory(resolution, 400*day)
			h.writers = []*aggregator.Counter{s.server(h.cfg), s.server(h.cfg), s.server(h.cfg)}
			waits := []time.Duration{time.Minute, time.Hour, 2 * day, 150 * day, 300 * day}
			for round := range *rounds / 2 {
				for _, c := range h.writers {
					h.backfill(c, 6)
					h.add(c, h.key(), 2)
				}
				// The server that asks need not have flushed.
				asking := h.rng.IntN(len(h.writers))
				c := h.writers[asking]
				s.flush(slices.Delete(slices.Clone(h.writers), asking, asking+1)...)
				wait := waits[round%len(waits)]
				s.pass(wait/2 + time.Duration(h.rng.Int64N(int64(wait/2))))
				if round%2 == 1 {
					h.reset(c)
					h.backfill(c, 6)
				}
				h.checkAll(c)
				if round == 2 {
					s.emptyRedis()
					s.flush(h.writers...)
					h.checkAll(h.writers[(asking+1)%len(h.writers)])
				}
			}
			for _, c := range h.writers {
				s.flush(c)
				st := ledgerOf(c)
				s.Equal(ledger{Accepted: st.Accepted, Stored: st.Accepted - st.Dropped, Dropped: st.Dropped}, st)
			}
		})
	}
}

func (s *counterSuite) TestARefundIsTakenFromEveryLevel() {
	for _, resolution := range []time.Duration{time.Second, time.Minute, time.Hour} {
		s.Run(resolution.String(), func() {
			h := s.newLongHistory(resolution, 400*day)
			c, other := s.server(h.cfg), s.server(h.cfg)
			limiter, err := limit.New(c, limit.Config{Rules: []limit.Rule{{Max: 100, Window: 30 * day}}, Timeout: patience})
			s.Require().NoError(err)
			decision, err := limiter.Allow(s.ctx(), h.keys[0], 10)
			s.Require().NoError(err)
			h.hits = hitList{{Key: h.keys[0], N: 10, Time: s.clock.Now()}}
			// Each refund finds the hits in fewer levels.
			for _, wait := range []time.Duration{time.Second, 2 * time.Hour, 3 * day} {
				s.pass(wait)
				s.Require().NoError(limiter.Refund(decision, 2))
				h.hits[0].N -= 2
				s.flush(c)
				h.checkWhole(other)
			}
		})
	}
}

// openAtClock is Open under the test's clock.
func (s *counterSuite) openAtClock() *aggregator.Counter {
	c, err := aggregator.Open(s.ctx(), s.client(), s.name, func(c *aggregator.Config) { c.TestClock = s.clock.Now })
	s.Require().NoError(err)
	closeAtEnd(s.T(), c)
	return c
}

// stepAt returns the finest step that is kept for hits of some age.
func (h *longHistory) stepAt(age time.Duration) time.Duration {
	switch resolution := h.cfg.Resolution; {
	case h.cfg.Retention <= 86_400*resolution || age <= 3600*resolution:
		return resolution
	case age <= 2*day:
		return time.Minute
	}
	return quarter
}

// age returns a time inside Retention, often one near the end of some level.
func (h *longHistory) age() time.Duration {
	ends := []time.Duration{time.Minute, time.Hour, 2 * day, 3600 * h.cfg.Resolution, 31 * day, h.cfg.Retention}
	end := min(ends[h.rng.IntN(len(ends))], h.cfg.Retention)
	age := time.Duration(h.rng.Int64N(int64(end)))
	if h.rng.IntN(2) == 0 {
		age = end + (age-end/2)/50
	}
	return min(age, h.cfg.Retention-h.cfg.Resolution)
}

func (h *longHistory) add(c *aggregator.Counter, key string, n int64) {
	h.counterSuite.add(c, key, n)
	h.hits = append(h.hits, aggregator.Hit{Key: key, N: n, Time: h.clock.Now()})
}

func (h *longHistory) backfill(c *aggregator.Counter, hits int) {
	for range hits {
		hit := aggregator.Hit{Key: h.key(), N: 1 + h.rng.Int64N(1000), Time: h.clock.Now().Add(-h.age())}
		h.addAt(c, hit.Key, hit.N, hit.Time)
		h.hits = append(h.hits, hit)
	}
}

// edgesOf returns where a window begins and ends now.
func (h *longHistory) edgesOf(window time.Duration) (from, to time.Time) {
	now, step := h.clock.Now(), h.stepAt(window)
	return floor(now, step).Add(step - window), floor(now, h.cfg.Resolution).Add(h.cfg.Resolution)
}

// edges returns a few instants, in order, at which a range may begin or end.
func (h *longHistory) edges() (edges []time.Time) {
	for len(edges) < 6 {
		now := h.clock.Now()
		t := now.Add(-h.age())
		if h.rng.IntN(2) == 0 {
			t = h.hits[h.rng.IntN(len(h.hits))].Time
		}
		oldest, _ := h.edgesOf(h.cfg.Retention)
		if t = floor(t, h.stepAt(now.Sub(t)+h.cfg.Resolution)); !t.Before(oldest) && !slices.ContainsFunc(edges, t.Equal) {
			edges = append(edges, t)
		}
	}
	slices.SortFunc(edges, time.Time.Compare)
	return edges
}

// checkAll asks every query for all of Retention, and for a few other windows.
func (h *longHistory) checkAll(c *aggregator.Counter) {
	windows := []time.Duration{h.cfg.Retention}
	for range 2 {
		age := h.age()
		windows = append(windows, age.Truncate(h.stepAt(age+h.cfg.Resolution))+h.stepAt(age+h.cfg.Resolution))
	}
	for _, window := range windows {
		h.checkWindow(c, window)
		h.checkRanges(c, h.key(), h.edges())
	}
	window := windows[h.rng.IntN(len(windows))]
	from, to := h.edgesOf(window)
	top, err := c.Top(h.ctx(), window, 3)
	h.Require().NoError(err)
	h.Require().Equal(h.hits.top(h.keys, from, to, 3), top, "Top of %v", window)

	// Top has flushed, and a new server need not wait for a refresh.
	fresh := h.openAtClock()
	key := h.key()
	h.Require().Equal(h.hits.between(key, from, to), h.estimate(fresh, key, window).Count, "Estimate of %v", window)
	h.Require().NoError(fresh.Close(h.ctx()))
}

// checkWhole checks the counts of all of Retention, and of each hit's quarter of an hour.
func (h *longHistory) checkWhole(c *aggregator.Counter) {
	h.checkWindow(c, h.cfg.Retention)
	step := max(quarter, h.cfg.Resolution)
	for _, hit := range h.hits {
		from := floor(hit.Time, step)
		count, err := c.Between(h.ctx(), hit.Key, from, from.Add(step))
		h.Require().NoError(err)
		h.Require().Equal(h.hits.between(hit.Key, from, from.Add(step)), count, "Between at %v", from)
	}
}

func (h *longHistory) checkWindow(c *aggregator.Counter, window time.Duration) {
	key := h.key()
	from, to := h.edgesOf(window)
	h.Require().Equal(h.hits.between(key, from, to), h.count(c, key, window), "Count of %v", window)
	h.Require().Equal(h.hits.between(anyKey, from, to), h.total(c, window), "Total of %v", window)
	counts, err := c.Counts(h.ctx(), h.keys, window)
	h.Require().NoError(err)
	for i, key := range h.keys {
		h.Require().Equal(h.hits.between(key, from, to), counts[i], "Counts of %v", window)
	}

	slide := h.stepAt(window)
	step := max(slide, (window / time.Duration(1+h.rng.IntN(12))).Truncate(slide))
	points, err := c.Series(h.ctx(), key, window, step)
	h.Require().NoError(err)
	for i := range points {
		points[i].Partial = false
	}
	h.Require().Equal(h.hits.series(key, from, to, step), points, "Series of %v by %v", window, step)
}

func (h *longHistory) checkRanges(c *aggregator.Counter, key string, edges []time.Time) {
	points, err := c.SeriesAt(h.ctx(), key, edges)
	h.Require().NoError(err)
	h.Require().Len(points, len(edges)-1)
	for i, p := range points {
		h.Require().Equal(h.hits.between(key, edges[i], edges[i+1]), p.Count, "SeriesAt %v to %v at %v", edges[i], edges[i+1], h.clock.Now())
	}
	from, to := edges[h.rng.IntN(2)], edges[2+h.rng.IntN(len(edges)-2)]
	count, err := c.Between(h.ctx(), key, from, to)
	h.Require().NoError(err)
	h.Require().Equal(h.hits.between(key, from, to), count, "Between %v and %v at %v", from, to, h.clock.Now())
}
