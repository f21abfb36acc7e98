package counter_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/store"
)

const fourHundredDays = 400 * 24 * time.Hour

// countsByKey fails if a key comes twice.
func countsByKey(entries iter.Seq2[aggregator.Entry, error]) (map[string]int64, error) {
	counts := make(map[string]int64)
	for entry, err := range entries {
		if _, repeated := counts[entry.Key]; repeated {
			err = cmp.Or(err, fmt.Errorf("%q came twice", entry.Key))
		}
		if err != nil {
			return nil, err
		}
		counts[entry.Key] = entry.Count
	}
	return counts, nil
}

func (s *counterSuite) entriesSince(c *aggregator.Counter, prefix string, from time.Time) map[string]int64 {
	s.T().Helper()
	counts, err := countsByKey(c.Entries(s.ctx(), prefix, from, c.Now().Add(time.Hour)))
	s.Require().NoError(err)
	return counts
}

func (s *counterSuite) topOf(c *aggregator.Counter, prefix string, window time.Duration, n int) []aggregator.Entry {
	s.T().Helper()
	top, err := c.TopOf(s.ctx(), prefix, window, n)
	s.Require().NoError(err)
	return top
}

func (s *counterSuite) addToEach(c *aggregator.Counter, keys []string, n int64) {
	s.T().Helper()
	var err error
	for _, key := range keys {
		err = cmp.Or(err, c.Add(key, n))
	}
	s.Require().NoError(err)
}

// keysOfOneShard returns keys that all land in the same buckets.
func keysOfOneShard(n int) []string {
	return slices.DeleteFunc(numberedKeys(2*n*store.Shards), func(key string) bool { return store.ShardOf(key) != 0 })[:n]
}

func isScan(cmd redis.Cmder) bool { return cmd.Name() == "hscan" }

func (s *counterSuite) TestEntriesListsMoreKeysThanTopCan() {
	c, keys := s.server(s.manual(time.Hour)), numberedKeys(120_000)
	s.addToEach(c, keys, 1)
	s.awaitFlush(c)
	counts := s.entriesSince(c, "", at(0))
	s.Len(counts, len(keys))
	s.False(slices.ContainsFunc(keys, func(key string) bool { return counts[key] != 1 }))
}

func (s *counterSuite) TestTopOfFindsQuietKeysAmongBusyOnes() {
	c := s.server(s.manual(time.Hour))
	s.addToEach(c, numberedKeys(50_000), 1000)
	var want []aggregator.Entry
	for n := int64(120); n > 0; n-- {
		want = append(want, aggregator.Entry{Key: fmt.Sprint("acme/", n), Count: n})
		s.add(c, fmt.Sprint("acme/", n), n)
	}
	s.awaitFlush(c)
	s.Equal(want, s.topOf(c, "acme/", time.Minute, 200))
}

func (s *counterSuite) TestAPrefixIsNeverAPattern() {
	keys := []string{
		"*", "*x", "?", "?x", "[a]", "[a]x", "[^a", "]", "a", "ab", "Ab", "a*b", "a.b", `\`, `\*`, `\E.`, `a\b`, "^a$", "(a", "{a}",
		"\x00", "\x00a", "a\r\nb", " a", "\xff", "\xff\xfe", "\xc3", "é", "ée", "\ufffd", "\ufffda", "日本", "k", "kk", "t", "v", "r", "m", "i",
		strings.Repeat("*", aggregator.MaxKey),
	}
	c := s.server(s.manual(time.Minute))
	s.addToEach(c, keys, 1)
	for _, prefix := range append([]string{"", "[", "a*", "a?", "\xe6", "none"}, keys...) {
		want := make(map[string]int64)
		for _, key := range keys {
			if strings.HasPrefix(key, prefix) {
				want[key] = 1
			}
		}
		s.Equal(want, s.entriesSince(c, prefix, at(0)), "prefix %.20q", prefix)
		s.Len(s.topOf(c, prefix, time.Second, 100), len(want), "prefix %.20q", prefix)
	}
	s.Require().NoError(c.ResetAll(s.ctx(), "*"))
	s.Len(s.entriesSince(c, "", at(0)), len(keys)-3)
}

func (s *counterSuite) TestListingsRefuseBadInput() {
	c, long := s.server(s.manual(time.Hour)), strings.Repeat("x", aggregator.MaxKey+1)
	for name, err := range map[string]error{
		"TopOf":      errOf(c.TopOf(s.ctx(), long, time.Minute, 1)),
		"TopBetween": errOf(c.TopBetween(s.ctx(), "", at(-60), at(0), 0)),
		"Entries":    errOf(countsByKey(c.Entries(s.ctx(), long, at(-60), at(0)))),
		"Watch":      errOf(countsByKey(c.Watch(s.ctx(), "", time.Minute, 0))),
		"ResetAll":   c.ResetAll(s.ctx(), long),
	} {
		s.Require().ErrorIs(err, aggregator.ErrInvalid, name)
	}
	for name, err := range map[string]error{
		"TopBetween": errOf(c.TopBetween(s.ctx(), "", at(-7200), at(0), 1)),
		"Entries":    errOf(countsByKey(c.Entries(s.ctx(), "", at(0), at(-60)))),
		"Watch":      errOf(countsByKey(c.Watch(s.ctx(), "", 2*time.Hour, 1))),
	} {
		s.Require().ErrorIs(err, aggregator.ErrWindow, name)
	}
}

func (s *counterSuite) TestEntriesEndsWithTheLoopOrTheContext() {
	c := s.server(s.manual(time.Hour))
	s.addToEach(c, numberedKeys(200), 1)
	for _, err := range c.Entries(s.ctx(), "", at(0), at(1)) {
		s.Require().NoError(err)
		break
	}
	ctx, cancel := context.WithCancel(s.ctx())
	defer cancel()
	var outcomes []error
	for _, err := range c.Entries(ctx, "", at(0), at(1)) {
		outcomes = append(outcomes, err)
		cancel()
	}
	s.Require().Len(outcomes, 2)
	s.ErrorIs(outcomes[1], context.Canceled)
}

func (s *counterSuite) TestEntriesFailsIfItsRangeExpiresUnderIt() {
	var age sync.Once
	c := s.serverOn(s.client(afterTrip(func(cmds []redis.Cmder) {
		if slices.ContainsFunc(cmds, isScan) {
			age.Do(func() { s.clock.Advance(3 * time.Minute) })
		}
	})), s.manual(time.Minute))
	s.add(c, "k", 1)
	s.ErrorIs(errOf(countsByKey(c.Entries(s.ctx(), "", at(0), at(1)))), aggregator.ErrWindow)
}

// The buckets grow to several times their size between the pages of one scan.
func (s *counterSuite) TestAScanThatRacesWithWritesHasEachKeyOnce() {
	const old, step = 2500, 1000
	writer, keys := s.server(s.manual(time.Hour)), keysOfOneShard(old+8*step)
	s.addToEach(writer, keys[:old], 2)
	s.flush(writer)
	var pages atomic.Int64
	ctx := s.ctx()
	reader := s.serverOn(s.client(afterTrip(func(cmds []redis.Cmder) {
		if !slices.ContainsFunc(cmds, isScan) {
			return
		}
		if page := pages.Add(1); page <= 2 {
			for _, key := range keys[:old+4*step*page] {
				writer.Hit(key)
			}
			s.NoError(writer.Flush(ctx))
		}
	})), s.manual(time.Hour))

	raced := s.topOf(reader, "", time.Minute, aggregator.MaxTop)
	seen := make(map[string]int64)
	for _, entry := range raced {
		seen[entry.Key] = entry.Count
	}
	s.Len(seen, len(raced))
	s.False(slices.ContainsFunc(keys[:old], func(key string) bool { return seen[key] < 2 || seen[key] > 4 }))

	pages.Store(2)
	s.Equal(s.topOf(writer, "", time.Minute, aggregator.MaxTop), s.topOf(reader, "", time.Minute, aggregator.MaxTop), "nothing half read is kept")
}

func (s *counterSuite) TestResetAllTakesItsKeysFromEveryLevel() {
	c, other := s.server(s.manual(35*24*time.Hour)), s.server(s.manual(35*24*time.Hour))
	for i, second := range []int64{-35*86_400 + 1, -3 * 86_400, -7200, -90, 0, 2} {
		s.addAt(other, fmt.Sprint("acme/", i), 5, at(second))
		s.addAt(other, fmt.Sprint("zeta/", i), 7, at(second))
	}
	s.flush(other)
	s.add(c, "acme/unflushed", 3)
	s.Require().NoError(c.ResetAll(s.ctx(), "acme/"))
	s.add(other, "acme/4", 1)
	s.clock.Advance(2 * time.Second)
	s.Equal(map[string]int64{"acme/4": 1}, s.entriesSince(other, "acme/", at(-35*86_400+900)))
	s.EqualValues(1+5*7, s.total(other, 35*24*time.Hour))

	s.Require().NoError(c.ResetAll(s.ctx(), ""))
	s.Zero(s.total(other, 35*24*time.Hour))
}

func (s *counterSuite) TestResetAllOfMoreKeysThanOneGroup() {
	c := s.server(s.manual(time.Minute))
	s.addToEach(c, numberedKeys(harness.Scaled(2100, 20_000)), 1)
	s.Require().NoError(c.ResetAll(s.ctx(), "key-"))
	s.Zero(s.total(c, time.Minute))
	s.Empty(s.entriesSince(c, "", at(0)))
}
