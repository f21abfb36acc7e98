package counter_test

import (
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hitring/hitring/aggregator"
)

const (
	maxAdd  = 1 << 40
	maxSlot = 1<<53 - 1

	// tinyMemory is the least MaxMemory, and holds some 70 keys.
	tinyMemory = 16 << 10
)

func (s *counterSuite) TestNoHitIsLostToRolloverFlushOrEviction() {
	const goroutines, each = 8, 10_000
	cfg := s.manual(time.Hour)
	cfg.FlushInterval, cfg.MaxMemory = 20*time.Millisecond, tinyMemory
	c, keys, ctx := s.server(cfg), numberedKeys(125), s.ctx()

	var g errgroup.Group
	for range goroutines {
		g.Go(func() error {
			for i := range each {
				if i%2000 == 0 {
					s.clock.Advance(time.Second)
				}
				key := keys[i*len(keys)/each]
				err := c.Add(key, 1)
				for tries := 0; errors.Is(err, aggregator.ErrFull) && tries < 100; tries++ {
					if err = c.Flush(ctx); err == nil {
						err = c.Add(key, 1)
					}
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	s.Require().NoError(g.Wait())
	s.Less(c.Stats().Keys, int64(len(keys)), "some keys were evicted")
	s.flush(c)

	reader := s.server(s.manual(time.Hour))
	counts, err := reader.Counts(ctx, keys, time.Minute)
	s.Require().NoError(err)
	s.Equal(slices.Repeat([]int64{goroutines * each / 125}, len(keys)), counts)
	s.EqualValues(80_000, s.total(reader, time.Minute))
	s.EqualValues(80_000, c.Stats().Stored)
}

func (s *counterSuite) TestLargeCountsKeepEveryDigit() {
	c := s.server(s.manual(time.Minute))
	for round := int64(1); round <= 2; round++ {
		s.add(c, "round", 100_000_000)
		for range 1000 {
			s.add(c, "long", maxAdd-1)
		}
		s.flush(c)
		s.Equal(round*100_000_000, s.count(c, "round", time.Second))
		s.Equal(round*1000*(maxAdd-1), s.count(c, "long", time.Second))
	}
}

func (s *counterSuite) TestSlotSaturatesAndSparesItsNeighbours() {
	c, neighbours := s.server(s.manual(time.Minute)), numberedKeys(64)
	// The first round overflows in memory, and the second in Redis.
	for round := int64(1); round <= 2; round++ {
		for range maxSlot/maxAdd + 2 {
			s.add(c, "huge", maxAdd)
		}
		for _, key := range neighbours {
			c.Hit(key)
		}
		s.EqualValues(maxSlot, s.count(c, "huge", time.Minute), "unflushed")
		s.flush(c)
		s.EqualValues(maxSlot, s.count(c, "huge", time.Minute), "flushed")
		counts, err := c.Counts(s.ctx(), neighbours, time.Minute)
		s.Require().NoError(err)
		s.Equal(slices.Repeat([]int64{round}, len(neighbours)), counts)
	}
	s.Positive(c.Stats().Dropped)
	s.Zero(c.Stats().Pending)
}

func (s *counterSuite) TestAnyBytesAreAKey() {
	keys := []string{
		"}x", "a}b", "/u/{id}", "{}", "*", "\x00", "a\x00b", "\xff\xfe", "\xff", "\r\n", " ", "K", "k",
		"t", "v", "i", "m", "1e8", "100000000", strings.Repeat("x", 1024),
	}
	writer, reader := s.server(s.manual(time.Minute)), s.server(s.manual(time.Minute))
	var want []aggregator.Entry
	for i, key := range keys {
		want = append(want, aggregator.Entry{Key: key, Count: int64(len(keys) - i)})
		s.add(writer, key, want[i].Count)
	}
	s.flush(writer)
	for _, entry := range want {
		s.Equal(entry.Count, s.count(reader, entry.Key, time.Minute), "%q", entry.Key)
	}
	top, err := reader.Top(s.ctx(), time.Minute, 100)
	s.Require().NoError(err)
	s.Equal(want, top)
}

func (s *counterSuite) TestBadHitsAreRefusedAndCounted() {
	c := s.server(s.manual(time.Minute))
	for _, hit := range []aggregator.Hit{{Key: "", N: 1}, {Key: strings.Repeat("x", 1025), N: 1}, {Key: "k", N: -1}, {Key: "k", N: maxAdd + 1}} {
		s.Require().ErrorIs(c.Add(hit.Key, hit.N), aggregator.ErrInvalid)
	}
	c.Hit("")
	s.add(c, "k", 0)
	s.Equal(ledger{Refused: 5}, ledgerOf(c))

	c.Hit("k") // a key that is held takes another path
	s.Require().ErrorIs(c.Add("k", -1), aggregator.ErrInvalid)
	s.Require().ErrorIs(c.Add("k", maxAdd+1), aggregator.ErrInvalid)
	s.EqualValues(1, s.total(c, time.Minute))
}

func (s *counterSuite) TestAddAllCountsEveryHit() {
	c := s.server(s.manual(time.Minute))
	s.Require().NoError(c.AddAll([]aggregator.Hit{{Key: "a", N: 1}, {Key: "b", N: 2}, {Key: "a", N: 4, Time: at(-5)}, {Key: "c"}}))
	s.flush(c)
	s.EqualValues(1, s.count(c, "a", time.Second))
	s.EqualValues(5, s.count(c, "a", time.Minute))
	s.Equal(ledger{Accepted: 7, Stored: 7}, ledgerOf(c))
}

func (s *counterSuite) TestAddAllNeedsRoomForARepeatedKeyOnlyOnce() {
	cfg := s.manual(time.Minute)
	cfg.MaxMemory = 128 << 10
	for name, t := range map[string]time.Time{"now": {}, "earlier": at(-5)} {
		c := s.server(cfg)
		s.Require().NoError(c.AddAll(slices.Repeat([]aggregator.Hit{{Key: name, N: 1, Time: t}}, 1000)), name)
		s.flush(c)
		s.EqualValues(1000, s.count(c, name, time.Minute))
	}
}

func (s *counterSuite) TestAddAllCountsNothingIfOneHitIsRefused() {
	var tooMany []aggregator.Hit
	for _, key := range numberedKeys(1000) {
		tooMany = append(tooMany, aggregator.Hit{Key: key, N: 1})
	}
	for name, tc := range map[string]struct {
		bad  []aggregator.Hit
		want error
	}{
		"empty key":     {[]aggregator.Hit{{N: 1}}, aggregator.ErrInvalid},
		"negative n":    {[]aggregator.Hit{{Key: "k", N: -1}}, aggregator.ErrInvalid},
		"too old":       {[]aggregator.Hit{{Key: "k", N: 1, Time: at(-60)}}, aggregator.ErrWindow},
		"in the future": {[]aggregator.Hit{{Key: "k", N: 1, Time: at(3)}}, aggregator.ErrWindow},
		"out of memory": {tooMany, aggregator.ErrFull},
	} {
		s.Run(name, func() {
			cfg := s.manual(time.Minute)
			cfg.MaxMemory = tinyMemory
			c, good := s.server(cfg), []aggregator.Hit{{Key: "k", N: 1}}
			hits := slices.Concat(good, tc.bad, good)
			s.Require().ErrorIs(c.AddAll(hits), tc.want)
			s.Zero(s.total(c, time.Minute))
			s.Equal(ledger{Refused: int64(len(hits))}, ledgerOf(c))
		})
	}
}
