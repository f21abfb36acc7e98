package lookup_test

import (
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/store"
)

const now = 6030

func newBuffer() *buffer.Buffer {
	b := new(buffer.Buffer)
	b.Init(buffer.Config{
		Clock: clock.Manual(func() time.Time { return time.Unix(now, 0) }, time.Second), ClockKnown: true,
		Layout: level.For(time.Second, 24*time.Hour), MaxMemory: 1 << 20, FlushSoon: func() {},
	})
	return b
}

// interleave merges sequences at random, and keeps the order within each.
func interleave(rng *rand.Rand, sequences ...[]func()) {
	for len(sequences) > 0 {
		i := rng.IntN(len(sequences))
		sequences[i][0]()
		if sequences[i] = sequences[i][1:]; len(sequences[i]) == 0 {
			sequences = slices.Delete(sequences, i, i+1)
		}
	}
}

func TestOwnHitsCountOnceHoweverAReadRacesWithFlushes(t *testing.T) {
	rdb := redis.NewClient(&redis.Options{Addr: miniredis.RunT(t).Addr()})
	defer rdb.Close()
	shard := store.ShardOf("k")
	for seed := range 30 {
		rng, b := rand.New(rand.NewPCG(uint64(seed), 1)), newBuffer()
		st, err := store.New(rdb, "", strconv.Itoa(seed), "W")
		require.NoError(t, err)
		locked := func(step func(*buffer.Shard)) func() {
			return func() {
				s := b.Lock(shard)
				defer s.Unlock()
				step(s)
			}
		}

		var sent int64
		var writes []store.Write
		flush := []func(){
			func() {
				require.NoError(t, b.AddAt("k", 1, time.Unix(now-60-rng.Int64N(2), 0)))
				require.NoError(t, b.Add("k", 10))
				sent += 11
			},
			locked(func(s *buffer.Shard) {
				s.Seal(s.Find("k"))
				writes = nil
				for _, stream := range s.FinishSealing() {
					writes, _ = s.Outbox.Offer(writes, stream, time.Hour, 100)
				}
			}),
			func() { st.Exchange(t.Context(), writes, nil) },
			locked(func(s *buffer.Shard) {
				for i, stream := range slices.Clone(s.Outbox.Due()) {
					require.NoError(t, writes[i].Err)
					s.Outbox.Observe(stream, writes[i].Mark)
				}
			}),
			locked(func(s *buffer.Shard) {
				for range writes {
					s.Outbox.ReleaseOldest()
				}
			}),
		}
		l := lookup.Lookup{Keys: []string{"k", lookup.AllKeys}}
		// Up to 20 buckets, since many are searched in another way than few.
		spans := []level.Span{{First: now - 90 - 1080*int64(seed%2), Last: 5999}, {Level: level.Minute, First: 100, Last: 100}}
		read := []func(){
			locked(func(s *buffer.Shard) { l.Plan(s, spans) }),
			func() { st.Exchange(t.Context(), nil, l.AppendReads(nil)) },
			locked(func(s *buffer.Shard) {
				require.NoError(t, l.Complete(s, true))
				for key := range l.Keys {
					var sum int64
					require.NoError(t, l.Visit(key, func(_ level.Span, counts []int64) { sum += lookup.Sum(counts) }))
					require.Equal(t, sent, sum, "seed %d", seed)
				}
			}),
		}
		interleave(rng, slices.Repeat(flush, 2), slices.Repeat(read, 3))
	}
}

func TestALookupTakesOnlyItsSpansFromTheReplies(t *testing.T) {
	b := newBuffer()
	require.NoError(t, b.Add("k", 7))
	s, _ := b.LockKey("k")
	defer s.Unlock()
	l := lookup.Lookup{Keys: []string{"k"}}
	sum := func(live bool, counts string, failure error) (sum int64, err error) {
		l.Plan(s, []level.Span{{First: 6001, Last: 6002}, {First: 6004, Last: now}})
		l.AddFloors(func(store.Bucket) bool { return true })
		require.Len(t, l.Reads, 1)
		l.Reads[0].Values, l.Reads[0].Err = []string{counts, "B3"}, failure
		if err = l.Complete(s, live); err == nil {
			err = l.Visit(0, func(_ level.Span, counts []int64) { sum += lookup.Sum(counts) })
		}
		return sum, err
	}
	for live, own := range map[bool]int64{true: 7, false: 0} {
		got, err := sum(live, "A1B10C-5D100E1000", nil)
		require.NoError(t, err)
		assert.Equal(t, 1010+own, got)
		assert.Equal(t, own, l.Unconfirmed(0))
	}
	floor, err := l.Floor(0, level.Base, 6001)
	require.NoError(t, err)
	assert.EqualValues(t, 3, floor)

	_, err = sum(true, "junk", nil)
	require.ErrorIs(t, err, store.ErrCorrupt)
	_, err = sum(true, "", io.EOF)
	require.ErrorIs(t, err, io.EOF)
}
