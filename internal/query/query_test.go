package query_test

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/internal/node"
	"github.com/hitring/hitring/store"
)

const now = 1_800_144_000 + 4000

var layout = level.For(time.Second, 30*24*time.Hour)

// twoServers returns servers of one counter, whose clocks stand still.
func twoServers(t *testing.T) (_ *miniredis.Miniredis, a, b *node.Node) {
	mini := miniredis.RunT(t)
	rdb := redis.NewClient(&redis.Options{Addr: mini.Addr()})
	t.Cleanup(func() { rdb.Close() })
	start := func(id string) *node.Node {
		st, err := store.New(rdb, "", "test", id)
		require.NoError(t, err)
		n := node.New(node.Config{
			Store: st, Layout: layout, FlushInterval: time.Hour, MaxMemory: 64 << 20,
			Logger: slog.New(slog.DiscardHandler), TestClock: func() time.Time { return time.Unix(now, 0) },
		})
		t.Cleanup(func() { _ = n.Close(context.Background()) }) // a test may have broken a bucket
		_, err = n.Ready(t.Context())
		require.NoError(t, err)
		return n
	}
	return mini, start("a"), start("b")
}

// byLevel returns a key's hits in the current slot of each level.
func byLevel(t *testing.T, n *node.Node, key string) (sums [level.Fine]int64) {
	var spans []level.Span
	for l := range layout.Levels() {
		spans = append(spans, level.Span{Level: l, First: layout.SlotOf(l, now), Last: layout.SlotOf(l, now)})
	}
	require.NoError(t, n.Queries().Read(t.Context(), []string{key}, spans, func(_ string, s level.Span, counts []int64) {
		sums[s.Level] += lookup.Sum(counts)
	}))
	return sums
}

func TestReadVisitsEachKeyOnceOverSeveralTrips(t *testing.T) {
	_, a, b := twoServers(t)
	var keys []string
	want, got := make(map[string]int64), make(map[string]int64)
	for i := range int64(600) {
		key := strconv.FormatInt(i, 10)
		if keys = append(keys, key); i%20 == 0 {
			require.NoError(t, a.Buffer().Add(key, 1))
			require.NoError(t, b.Buffer().Add(key, i))
			want[key], want[lookup.AllKeys] = i+1, want[lookup.AllKeys]+i+1
		}
	}
	require.NoError(t, b.Flush(t.Context()))
	hour := []level.Span{{First: now - 3599, Last: now}}
	require.NoError(t, a.Queries().Read(t.Context(), append(keys, lookup.AllKeys), hour, func(key string, _ level.Span, counts []int64) {
		got[key] += lookup.Sum(counts)
	}))
	assert.Equal(t, want, got)
}

func TestResetTakesAHalfFlushedHitFromAllLevelsOrNone(t *testing.T) {
	for name, test := range map[string]struct {
		earlier int64    // hits that all levels have
		late    []string // the levels that the flush has yet to reach
		want    int64
	}{
		"the base has it":            {2, []string{":60s:", ":900s:", ":86400s:"}, 0},
		"the base has the first hit": {0, []string{":60s:", ":900s:", ":86400s:"}, 0},
		"all but the days have it":   {0, []string{":86400s:"}, 0},
		"all but the base have it":   {2, []string{"}:3"}, 5},
	} {
		t.Run(name, func(t *testing.T) {
			mini, writer, resetter := twoServers(t)
			require.NoError(t, resetter.Buffer().Add("k", test.earlier))
			require.NoError(t, writer.Buffer().Add("k", 5))
			require.NoError(t, writer.Flush(t.Context()))
			for _, key := range mini.Keys() {
				for _, late := range test.late {
					if strings.Contains(key, late) {
						mini.Del(key) // the writer's next Flush sends it again
					}
				}
			}
			require.NoError(t, resetter.Queries().Reset(t.Context(), []string{"k"}))
			require.NoError(t, writer.Flush(t.Context()))
			want := [...]int64{test.want, test.want, test.want, test.want}
			assert.Equal(t, want, byLevel(t, writer, "k"))
			assert.Equal(t, want, byLevel(t, writer, lookup.AllKeys))
		})
	}
}

func TestResettingAnUnknownKeyWritesNothing(t *testing.T) {
	mini, a, _ := twoServers(t)
	before := mini.Keys()
	require.NoError(t, a.Queries().Reset(t.Context(), []string{"k"}))
	assert.Equal(t, before, mini.Keys())
}

func TestAnOutageIsAnErrorAndNeverALowCount(t *testing.T) {
	mini, a, _ := twoServers(t)
	require.NoError(t, a.Buffer().Add("k", 1))
	mini.SetError("away")
	spans, visit := []level.Span{{First: now, Last: now}}, func(string, level.Span, []int64) { t.Error("visited") }
	require.ErrorIs(t, a.Queries().Read(t.Context(), []string{"k"}, spans, visit), errs.ErrUnavailable)
	_, err := a.Queries().ReadWithServers(t.Context(), "k", spans, visit)
	require.ErrorIs(t, err, errs.ErrUnavailable)
	require.ErrorIs(t, a.Queries().Reset(t.Context(), []string{"k"}), errs.ErrUnavailable)
	mini.SetError("")
	assert.Equal(t, [...]int64{1, 1, 1, 1}, byLevel(t, a, "k"))
}
