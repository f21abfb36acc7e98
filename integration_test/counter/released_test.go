package counter_test

import (
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/store"
)

// testdata/117c807.txt is what a program built on commit 117c807 left in a Redis 7.0.
// For each of releasedCounters, two servers added hits with AddAt under a TestClock
// that stood at releasedAt, and closed. On all but "plain" they also reset a key half
// way, and had a limiter admit 10 hits and refund 4. The program checked that commit's
// counts against the hits that remained, which the file lists, and then dumped each
// Redis key. Words are escaped as in a URL's query:
//
//	hit COUNTER KEY N UNIX-SECOND
//	hash KEY TTL FIELD VALUE...
//	zset KEY TTL SCORE MEMBER...
var (
	releasedAt       = at(37_234)
	releasedCounters = []aggregator.Info{
		{Name: "day", Resolution: time.Second, Retention: day},
		{Name: "hour", Resolution: time.Second, Retention: time.Hour},
		{Name: "hours", Resolution: time.Hour, Retention: 90 * day},
		{Name: "minutes", Resolution: time.Minute, Retention: 30 * day},
		{Name: "plain", Resolution: time.Second, Retention: time.Hour},
	}
)

// loadReleased puts one counter of the file into an empty Redis, and returns its hits.
func (s *counterSuite) loadReleased(name string) (hits hitList) {
	s.emptyRedis()
	s.name = name
	s.clock.Set(releasedAt)
	text, err := os.ReadFile("testdata/117c807.txt")
	s.Require().NoError(err)
	number := func(word string) int64 {
		n, err := strconv.ParseInt(word, 10, 64)
		s.Require().NoError(err)
		return n
	}
	pipe := s.backend.connect(s.T(), nil).Pipeline()
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		for i := range words {
			words[i], err = url.QueryUnescape(words[i])
			s.Require().NoError(err)
		}
		switch kind, key := words[0], words[1]; {
		case kind == "hit" && key == name:
			hits = append(hits, aggregator.Hit{Key: words[2], N: number(words[3]), Time: time.Unix(number(words[4]), 0)})
		case kind == "zset" || strings.Contains(key, ":"+name+":"):
			args := []any{map[string]string{"hash": "hset", "zset": "zadd"}[kind], key}
			for _, word := range words[3:] {
				args = append(args, word)
			}
			pipe.Do(s.ctx(), args...)
			pipe.Expire(s.ctx(), key, time.Duration(number(words[2]))*time.Second)
		}
	}
	_, err = pipe.Exec(s.ctx())
	s.Require().NoError(err)
	s.Require().NotEmpty(hits)
	return hits
}

func (s *counterSuite) eachReleased(test func(h *longHistory)) {
	for _, info := range releasedCounters[:4] {
		s.Run(info.Name, func() {
			h := s.newLongHistory(info.Resolution, info.Retention)
			h.hits, h.keys = s.loadReleased(info.Name), nil
			for _, hit := range h.hits {
				if !slices.Contains(h.keys, hit.Key) {
					h.keys = append(h.keys, hit.Key)
				}
			}
			test(h)
		})
	}
}

func (s *counterSuite) TestReleasedDataReadsTheSameAndTakesMoreHits() {
	s.eachReleased(func(h *longHistory) {
		listed, err := aggregator.List(s.ctx(), s.client())
		s.Require().NoError(err)
		s.Equal([]aggregator.Info{{Name: s.name, Resolution: h.cfg.Resolution, Retention: h.cfg.Retention}}, listed)
		h.checkAll(s.openAtClock())

		c := s.server(h.cfg)
		h.checkAll(c)
		s.pass(h.cfg.Retention / 8)
		h.backfill(c, 20)
		h.checkAll(c)
		h.reset(c)
		h.checkAll(c)
	})
}

func (s *counterSuite) TestReleasedDataLastsThroughALengthening() {
	s.eachReleased(func(h *longHistory) {
		former := h.cfg.Retention
		if s.backend.mini != nil && former > time.Hour {
			s.T().Skip("miniredis is too slow to prolong thousands of buckets")
		}
		h.cfg.Retention = 400 * day
		c := s.server(h.cfg)
		s.flush(c, c)
		for _, wait := range []time.Duration{0, former + 3*day, 200 * day} {
			s.pass(wait)
			h.add(c, h.key(), 3)
			s.flush(c)
			h.checkWhole(c)
		}
	})
}

func (s *counterSuite) TestTheDefaultCounterWritesWhatTheReleaseWrote() {
	hits := s.loadReleased("plain")
	want, wantTTLs := s.hashes(), s.ttls()

	s.emptyRedis()
	cfg := aggregator.Config{TestClock: s.clock.Now}
	writers := []*aggregator.Counter{s.server(cfg), s.server(cfg)}
	for i, hit := range hits {
		s.addAt(writers[i%3%2], hit.Key, hit.N, hit.Time) // as they were shared out then
	}
	for _, c := range writers {
		s.Require().NoError(c.Close(s.ctx()))
	}
	s.Equal(want, s.hashes())
	ttls := s.ttls()
	s.ElementsMatch(slices.Collect(maps.Keys(wantTTLs)), slices.Collect(maps.Keys(ttls)))
	for key, ttl := range wantTTLs {
		if !strings.HasSuffix(key, ":counters") { // the file's lists longer counters too
			s.InDelta(ttl, ttls[key], float64(patience), key)
		}
	}
}

// hashes describes the fields of each hash in Redis, without what differs from run to run.
func (s *counterSuite) hashes() map[string][]string {
	rdb, hashes := s.backend.connect(s.T(), nil), make(map[string][]string)
	for key := range s.ttls() {
		if strings.HasSuffix(key, ":counters") {
			continue
		}
		fields, err := rdb.HGetAll(s.ctx(), key).Result()
		s.Require().NoError(err)
		for field, value := range fields {
			switch {
			case field == "resolution" || field == "retention":
				field += "=" + value
			case strings.HasSuffix(key, ":registry"):
			case field[0] == 'm':
				field = "a mark"
			case field[0] == 'k' || field == store.TotalField:
				s.Require().NoError(store.Unpack(value, func(slot int, n int64) {
					hashes[key] = append(hashes[key], field+" "+strconv.Itoa(slot)+" "+strconv.FormatInt(n, 10))
				}))
			}
			hashes[key] = append(hashes[key], field)
		}
		slices.Sort(hashes[key])
	}
	return hashes
}
