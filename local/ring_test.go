package local_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/local"
)

func newRing(t *testing.T, window time.Duration) *local.Ring {
	t.Helper()
	r, err := local.NewRing(window)
	require.NoError(t, err)
	return r
}

func at(seconds float64) time.Time { return time.UnixMilli(int64(math.Round(seconds * 1000))) }

func TestTimelines(t *testing.T) {
	type read struct {
		at     float64
		window time.Duration
		want   int64
	}
	const minute = time.Minute
	for name, tc := range map[string]struct {
		ring    time.Duration
		hits    []float64
		reads   []read
		refused int64
	}{
		"any window": {time.Hour, []float64{100, 100, 101, 120, 3600, 3600, 3659},
			[]read{{3659, time.Second, 1}, {3659, minute, 3}, {3659, time.Hour, 7}}, 0},
		"edges":               {minute, []float64{100}, []read{{100, minute, 1}, {159.999, minute, 1}, {160, minute, 0}}, 0},
		"gap of a window":     {minute, []float64{0, 0, 0, 0, 0, 60}, []read{{60, minute, 1}}, 0},
		"gap of one more":     {minute, []float64{0, 0, 0, 0, 0, 61}, []read{{61, minute, 1}}, 0},
		"gap of two windows":  {minute, []float64{0, 0, 0, 0, 0, 120}, []read{{120, minute, 1}}, 0},
		"gap of a day":        {minute, []float64{0, 0, 0, 0, 0, 86400}, []read{{86400, minute, 1}}, 0},
		"late and too late":   {minute, []float64{1000, 999, 400, 1000}, []read{{1000, minute, 3}}, 1},
		"clock steps back":    {minute, []float64{100, 100, 100, 100, 100, 90, 90, 90}, []read{{100, minute, 8}}, 0},
		"a hit stamped ahead": {minute, []float64{41, 100, 102}, []read{{100, minute, 2}}, 0},
		"before the epoch":    {minute, []float64{-0.5, 0.5}, []read{{0, time.Second, 1}, {0, minute, 2}}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRing(t, tc.ring)
			var errors int64
			for _, second := range tc.hits {
				if r.AddAt(1, at(second)) != nil {
					errors++
				}
			}
			assert.Equal(t, tc.refused, errors)
			assert.Equal(t, tc.refused, r.Refused())
			for _, read := range tc.reads {
				got, err := r.CountAt(read.window, at(read.at))
				require.NoError(t, err)
				assert.Equal(t, read.want, got, "%v at %v", read.window, read.at)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for _, window := range []time.Duration{0, -time.Second, 1500 * time.Millisecond, 25 * time.Hour} {
		_, err := local.NewRing(window)
		require.ErrorContains(t, err, window.String())
	}
	r := newRing(t, time.Minute)
	_, err := r.Count(2 * time.Minute)
	require.ErrorContains(t, err, "from 1 to 60")
	require.Error(t, r.AddAt(-1, at(0)))
	require.Error(t, r.AddAt(1<<40+1, at(0)))

	require.NoError(t, r.AddAt(1, at(0)))
	require.NoError(t, r.AddAt(1, at(500)))
	_, err = r.CountAt(time.Minute, at(30))
	require.ErrorContains(t, err, "moved on", "a recycled hit must not read as 0")

	r.Hit()
	require.ErrorContains(t, r.AddAt(1, time.Now().Add(time.Hour)), "ahead")
	count, err := r.Count(time.Minute)
	require.NoError(t, err)
	assert.EqualValues(t, 1, count)
}

func TestConcurrentHitsAcrossRollovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRing(t, time.Minute)
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				for i := range 10_000 {
					r.Hit()
					if i%500 == 499 {
						time.Sleep(250 * time.Millisecond)
					}
				}
			})
		}
		wg.Wait()
		// The hits took five seconds, each with the same share, lease or no lease.
		for seconds := range int64(6) {
			got, err := r.Count(time.Duration(seconds+1) * time.Second)
			require.NoError(t, err)
			assert.Equal(t, 16_000*seconds, got)
		}
	})
}

func TestRingMatchesAListOfHits(t *testing.T) {
	type hit struct{ second, n int64 }
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := 1 + random.Int64N(100)
		r := newRing(t, time.Duration(size)*time.Second)
		var hits []hit
		newest := int64(1000)
		require.NoError(t, r.AddAt(0, time.Unix(newest, 0)))
		for range 400 {
			h := hit{newest + random.Int64N(4), random.Int64N(1000)}
			if random.IntN(4) == 0 {
				h.second = newest + random.Int64N(3*size) - 2*size
			}
			err := r.AddAt(h.n, time.Unix(h.second, 0))
			require.Equal(t, h.second <= newest-size, err != nil, "seed %d", seed)
			if newest = max(newest, h.second); err == nil {
				hits = append(hits, h)
			}
			window, now, want := 1+random.Int64N(size), newest+random.Int64N(3), int64(0)
			for _, h := range hits {
				if h.second > now-window {
					want += h.n
				}
			}
			got, err := r.CountAt(time.Duration(window)*time.Second, time.Unix(now, 0))
			require.NoError(t, err)
			require.Equal(t, want, got, "seed %d", seed)
		}
	}
}

func ExampleRing() {
	r, err := local.NewRing(time.Hour)
	if err != nil {
		panic(err)
	}
	r.Hit()
	r.Hit()
	fmt.Println(r.Count(time.Minute))
	// Output: 2 <nil>
}
