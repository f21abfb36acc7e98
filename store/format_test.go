package store

import (
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/ring"
)

// The strings in this file are format 1. Changing one strands stored data.

func newStore(t *testing.T) (*Store, *miniredis.Miniredis) {
	t.Helper()
	server := miniredis.RunT(t)
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr()})
	t.Cleanup(func() { rdb.Close() })
	s, err := New(rdb, "", "api", "W")
	require.NoError(t, err)
	return s, server
}

func TestKeyNames(t *testing.T) {
	s, _ := newStore(t)
	assert.Equal(t, "hitring:1:api:{4x6}:29000000", s.bucketKey(Bucket{Shard: 3, Index: 29_000_000}))
	for l, name := range map[level.Level]string{level.Minute: "60s", level.Quarter: "900s", level.Day: "86400s", level.Fine: "fine"} {
		assert.Equal(t, "hitring:1:api:{4x6}:"+name+":7", s.bucketKey(Bucket{Shard: 3, Level: l, Index: 7}))
	}
	assert.Equal(t, "shop:hitring:1:api:{04s}:registry", registryKey("shop:", "api"))
	assert.Equal(t, "hitring:1:api:{04s}:registry", registryKey("", "api"))
	assert.Equal(t, "hitring:1:{04s}:counters", indexKey(""))
	assert.Equal(t, "04s 003 pt6 4x6 0ay 0e9 4mt 4i4 265 22u c0h 6zp gio od7 6o2 6kr", strings.Join(tags[:], " "))
	// XXH64 of "a" is d24ec4f1a98c6e5b, and of "abc" 44bc2cf5ad770999.
	assert.Equal(t, []int{0xb, 0x9}, []int{ShardOf("a"), ShardOf("abc")})
	assert.Equal(t, []int64{-1, 0, 0, 1}, []int64{BucketOf(-1), BucketOf(0), BucketOf(59), BucketOf(60)})
}

func TestBadNamesAndClients(t *testing.T) {
	s, _ := newStore(t)
	for _, name := range []string{"", "a{b}", "a b", "a*", "api\n", strings.Repeat("x", 129)} {
		_, err := New(s.rdb, "", name, "W")
		require.ErrorContains(t, err, "name")
	}
	_, err := New(nil, "", "api", "W")
	require.ErrorContains(t, err, "nil")
	sharded := redis.NewRing(&redis.RingOptions{})
	defer sharded.Close()
	_, err = New(sharded, "", "api", "W")
	require.ErrorContains(t, err, "ClusterClient")
}

type delta struct {
	key  string
	slot int
	n    int64
}

func batchOf(deltas ...delta) Batch {
	var b Builder
	for _, d := range deltas {
		b.Add(d.key, d.slot, d.n)
	}
	return b.Finish()
}

// offer sends a batch as the given number, and returns what was read after it.
func offer(t *testing.T, s *Store, after, number int64, batch Batch, fields ...Field) Read {
	t.Helper()
	writes, read := []Write{{Batch: &batch, After: Mark{after, 10 * after}, Leave: Mark{number, 10 * number}, TTL: time.Minute}}, Read{Fields: fields}
	s.Exchange(t.Context(), writes, []*Read{&read})
	if read.Err = writes[0].Err; read.Err == nil {
		assert.Equal(t, read.Mark, writes[0].Mark)
	}
	return read
}

func TestWriteScript(t *testing.T) {
	s, server := newStore(t)
	fields := []Field{"ka", "kb", "ra", "t", "mW"}
	first := batchOf(delta{"a", 0, 5}, delta{"a", 59, 1}, delta{"b", 0, 100000000})
	second := batchOf(delta{"a", 0, -2}, delta{"a", 1, 4}, delta{"b", 0, ring.MaxCount})
	afterFirst := []string{"A5|1", "A100000000", "", "A100000005|1", "1:10"}
	reset := ResetBatch("a", &Counts{0: 3, 1: 1})
	for _, step := range []struct {
		name          string
		after, number int64
		batch         Batch
		want          []string
	}{
		{"out of order", 1, 2, second, make([]string, 5)},
		{"first", 0, 1, first, afterFirst},
		{"duplicate", 0, 1, first, afterFirst},
		{"merge and saturate", 1, 2, second, []string{"B4A3|1", "A9007199254740991", "", "B4A9007199254740991|1", "2:20"}},
		{"reset", 2, 3, reset, []string{"B3A0|1", "A9007199254740991", "A3B1", "B3A9007199254740988|1", "3:30"}},
		{"the same reset again", 3, 4, reset, []string{"B3A0|1", "A9007199254740991", "A3B1", "B3A9007199254740988|1", "4:40"}},
	} {
		version := server.HGet(s.bucketKey(Bucket{}), VersionField)
		read := offer(t, s, step.after, step.number, step.batch, fields...)
		applies := step.name != "out of order" && step.name != "duplicate"
		assert.Equal(t, applies, version != server.HGet(s.bucketKey(Bucket{}), VersionField), step.name)
		require.NoError(t, read.Err, step.name)
		assert.Equal(t, step.want, read.Values, step.name)
		riding := offer(t, s, step.after, step.number, step.batch, fields[:4]...)
		assert.Equal(t, step.want[:4], riding.Values, "%s, as the script itself returns it", step.name)
	}
	key := s.bucketKey(Bucket{})
	assert.Equal(t, time.Minute, server.TTL(key))
	server.SetTTL(key, time.Hour)
	require.NoError(t, offer(t, s, 4, 5, first).Err)
	s.Exchange(t.Context(), []Write{{TTL: time.Minute}}, nil)
	assert.Equal(t, time.Hour, server.TTL(key), "a TTL is never shortened")
}

func TestABrokenBucketIsLeftUnchanged(t *testing.T) {
	s, server := newStore(t)
	key := s.bucketKey(Bucket{})
	server.HSet(key, "kb", "Axyz")
	err := offer(t, s, 0, 1, batchOf(delta{"a", 0, 1}, delta{"b", 0, 1})).Err
	require.ErrorIs(t, err, ErrCorrupt)
	require.ErrorContains(t, err, key)
	fields, err := server.HKeys(key)
	require.NoError(t, err)
	assert.Equal(t, []string{"kb"}, fields)
}

func TestRegistry(t *testing.T) {
	s, server := newStore(t)
	now, registry := time.Unix(1000, 0), registryKey("", "api")
	self := Server{
		ID: "W", Host: "web:7", Seen: now, Deadline: now.Add(13 * time.Second), FlushedUntil: now.Add(-time.Second),
		FlushInterval: time.Second, Retention: time.Hour, Limits: true,
	}
	beat := func(h Heartbeat) Roster {
		roster, _, err := s.Heartbeat(t.Context(), h)
		require.NoError(t, err)
		return roster
	}
	hour := &level.Layout{Resolution: 1, Base: level.Need{Keep: 3600, Until: 5000}, All: level.Need{Keep: 3600, Until: 5000}}
	first := beat(Heartbeat{Server: self, Layout: hour, ListFor: time.Hour})
	assert.Equal(t, Roster{Settings: Settings{*hour, false, "3600/"}, Limiters: 1, SlowestLimiter: time.Second}, first)
	assert.Equal(t, "1013000 1 1000 1000000 999000 3600 web:7", server.HGet(registry, "s:W"))
	fields, err := server.HKeys(registry)
	require.NoError(t, err)
	assert.Equal(t, []string{"limiters", "needed", "resolution", "retention", "s:W", "slowest", "swept"}, fields)

	minutes := level.For(time.Minute, time.Hour)
	assert.Equal(t, first.Settings, beat(Heartbeat{Server: self, Layout: minutes, Leave: true}).Settings, "another Resolution changes nothing")
	servers, err := s.Servers(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, []Server{self}, servers)
	counters, err := List(t.Context(), s.rdb, "")
	require.NoError(t, err)
	assert.Equal(t, map[string]Settings{"api": first.Settings}, counters)

	month := *hour
	month.All, month.Gaps = level.Need{Keep: 3_000_000, Until: 4_000_000}, []level.Gap{{From: -2700, To: 1800}, {Level: level.Minute, From: 0, To: 900}}
	assert.Equal(t, first.Settings, beat(Heartbeat{Server: self, Layout: &month}).Settings, "it has not seen what it would replace")
	server.HSet(registry, "s:V", "1020000 0 1000 1000000 999000 3600 web:8")
	self.Tier = month.Tier()
	roster := beat(Heartbeat{Server: self, Layout: &month, Replaces: first.Settings, Recount: true})
	assert.Equal(t, month, roster.Layout)
	assert.Equal(t, time.Unix(1020, 0), roster.LaggingUntil)
	assert.Equal(t, "3000000 4000000 0 0 -2700 1800 60 0 900", server.HGet(registry, "levels"))
	assert.Equal(t, "1013000 1 1000 1000000 999000 3600 web:7 2", server.HGet(registry, "s:W"))

	self.Seen = now.Add(2 * time.Hour)
	beat(Heartbeat{Server: self, Layout: hour})
	servers, err = s.Servers(t.Context(), nil)
	require.NoError(t, err)
	assert.Empty(t, servers, "an entry long past its deadline is swept")
}

func FuzzPackedCounts(f *testing.F) {
	for _, seed := range []string{"", "A1", "|9007199254740991B-3", "A9007199254740992", "A", "A-", "1", "A1A2", "}1", "A00000000000000000000001"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		var counts, again Counts
		err := counts.AddPacked(value)
		sum, sumErr := SumPacked(value, 0, BucketSlots-1)
		if err != nil {
			require.ErrorIs(t, err, ErrCorrupt)
			require.ErrorIs(t, sumErr, ErrCorrupt)
			return
		}
		require.NoError(t, sumErr)
		require.Regexp(t, `^([A-|]-?[0-9]+)*$`, value)
		require.NoError(t, again.AddPacked(string(counts.appendPacked(nil))))
		require.Equal(t, counts, again)
		for _, n := range counts {
			sum -= max(n, 0)
		}
		require.Zero(t, sum)
	})
}
