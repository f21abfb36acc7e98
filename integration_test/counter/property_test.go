package counter_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hitring/hitring/aggregator"
)

var (
	seed   = flag.Uint64("seed", 1, "of the property tests")
	rounds = flag.Int("rounds", 10, "of writing and then querying, in each property test")
)

// history is a random life of one counter, beside the list of its hits.
type history struct {
	*counterSuite
	rng     *rand.Rand
	cfg     aggregator.Config
	keys    []string
	writers []*aggregator.Counter
	hits    hitList
}

func (s *counterSuite) TestEveryQueryAgreesWithAListOfHits() {
	s.atEachResolution(130, func(cfg aggregator.Config) {
		s.T().Logf("-seed %d", *seed)
		h := history{counterSuite: s, rng: rand.New(rand.NewPCG(*seed, uint64(cfg.Resolution))), cfg: cfg, keys: keysOfTwoShards()}
		for _, interval := range []time.Duration{50 * time.Millisecond, 70 * time.Millisecond, never} {
			cfg.FlushInterval = interval
			h.writers = append(h.writers, s.server(cfg))
		}
		for range *rounds {
			h.write()
			h.passTime()
			// The server that asks need not have flushed.
			asking := h.rng.IntN(len(h.writers))
			s.flush(slices.Delete(slices.Clone(h.writers), asking, asking+1)...)
			if h.rng.IntN(3) == 0 {
				h.reset(h.writers[asking])
			}
			h.checkCounts(h.writers[asking])
			h.checkSeries(h.writers[asking])
			h.checkTop(h.writers[asking]) // flushes it
			h.checkEstimates(h.writers[0])
		}
		for _, c := range h.writers {
			s.flush(c)
			st := ledgerOf(c)
			s.Equal(ledger{Accepted: st.Accepted, Stored: st.Accepted - st.Dropped, Dropped: st.Dropped}, st)
		}
	})
}

func (h *history) key() string { return h.keys[h.rng.IntN(len(h.keys))] }

// span returns from one slot up to limit, and often one of those two.
func (h *history) span(limit time.Duration) time.Duration {
	slots := int64(limit / h.cfg.Resolution)
	return time.Duration([]int64{1, slots, 1 + h.rng.Int64N(slots), 1 + h.rng.Int64N(slots)}[h.rng.IntN(4)]) * h.cfg.Resolution
}

// window returns a random window and its edges.
func (h *history) window() (window time.Duration, from, to time.Time) {
	window = h.span(h.cfg.Retention)
	to = floor(h.clock.Now(), h.cfg.Resolution).Add(h.cfg.Resolution)
	return window, to.Add(-window), to
}

func (h *history) passTime() {
	longest := []time.Duration{h.cfg.Resolution, 5 * h.cfg.Resolution, h.cfg.Retention / 2, h.cfg.Retention}[h.rng.IntN(4)]
	h.clock.Advance(time.Duration(h.rng.Int64N(int64(longest))))
}

// write has all servers record hits at once, in every way, while they flush.
func (h *history) write() {
	var g errgroup.Group
	now, ctx := h.clock.Now(), h.ctx()
	for _, c := range h.writers {
		for range 20 {
			hit := aggregator.Hit{Key: h.key(), N: h.rng.Int64N(5), Time: now}
			switch h.rng.IntN(6) {
			case 0:
				hit.N = 1
				g.Go(func() error { c.Hit(hit.Key); return nil })
			case 1, 2:
				g.Go(func() error { return c.Add(hit.Key, hit.N) })
			case 3:
				hit.Time = now.Add(h.cfg.Resolution - h.span(h.cfg.Retention))
				g.Go(func() error { return c.AddAt(hit.Key, hit.N, hit.Time) })
			case 4:
				hit.Time = now.Add(time.Duration(h.rng.Int64N(int64(4*time.Second))) - 2*time.Second)
				g.Go(func() error { return c.AddAt(hit.Key, hit.N, hit.Time) })
			case 5:
				g.Go(func() error { return c.AddAll([]aggregator.Hit{hit, {Key: hit.Key, N: hit.N}}) })
				h.hits = append(h.hits, hit)
			}
			h.hits = append(h.hits, hit)
			if h.rng.IntN(30) == 0 {
				g.Go(func() error { return c.Flush(ctx) })
			}
		}
	}
	h.Require().NoError(g.Wait())
}

func (h *history) reset(c *aggregator.Counter) {
	key := h.key()
	h.Require().NoError(c.Reset(h.ctx(), key))
	h.hits = slices.DeleteFunc(h.hits, func(hit aggregator.Hit) bool { return hit.Key == key })
}

func (h *history) checkCounts(c *aggregator.Counter) {
	for range 4 {
		key := h.key()
		window, from, to := h.window()
		h.Require().Equal(h.hits.between(key, from, to), h.count(c, key, window), "Count of %v", window)
		h.Require().Equal(h.hits.between(anyKey, from, to), h.total(c, window), "Total of %v", window)

		keys := append([]string{key, "never hit"}, h.keys...)
		counts, err := c.Counts(h.ctx(), keys, window)
		h.Require().NoError(err)
		h.Require().Len(counts, len(keys))
		for i, key := range keys {
			h.Require().Equal(h.hits.between(key, from, to), counts[i], "Counts of %v", window)
		}

		to = from.Add(h.span(window))
		count, err := c.Between(h.ctx(), key, from, to)
		h.Require().NoError(err)
		h.Require().Equal(h.hits.between(key, from, to), count, "Between %v and %v", from, to)
	}
}

func (h *history) checkSeries(c *aggregator.Counter) {
	for _, key := range []string{h.key(), h.key(), anyKey} {
		window, from, to := h.window()
		step := h.span(window)
		query := c.TotalSeries
		if key != anyKey {
			query = func(ctx context.Context, window, step time.Duration) ([]aggregator.Point, error) {
				return c.Series(ctx, key, window, step)
			}
		}
		points, err := query(h.ctx(), window, step)
		h.Require().NoError(err)
		for i, p := range points {
			if p.Time.Before(from) || !p.Time.Add(step).Before(to) {
				h.Require().True(p.Partial, "a step that is cut, or that holds the current slot")
			}
			points[i].Partial = false // the rest depends on who has flushed
		}
		h.Require().Equal(h.hits.series(key, from, to, step), points, "Series of %v by %v", window, step)
	}
}

func (h *history) checkTop(c *aggregator.Counter) {
	window, from, to := h.window()
	n := 1 + h.rng.IntN(len(h.keys)+1)
	top, err := c.Top(h.ctx(), window, n)
	h.Require().NoError(err)
	h.Require().Equal(h.hits.top(h.keys, from, to, n), top, "Top %d of %v", n, window)
}

func (h *history) checkEstimates(c *aggregator.Counter) {
	window, from, to := h.window()
	ctx := h.ctx()
	h.eventually(func(t *assert.CollectT) {
		for _, key := range h.keys {
			estimate, err := c.Estimate(ctx, key, window)
			require.NoError(t, err)
			assert.Equal(t, h.hits.between(key, from, to), estimate.Count, "Estimate of %v", window)
		}
	})
}
