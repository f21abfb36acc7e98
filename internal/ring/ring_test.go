package ring

import (
	"maps"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSlotsMatchAMap(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		var s Slots
		want := map[int64]int64{}
		for step := range int64(500) {
			slot := step/4 + random.Int64N(40) - 60
			switch random.IntN(12) {
			case 0:
				s.Trim(slot - 20)
				maps.DeleteFunc(want, func(k, _ int64) bool { return k < slot-20 })
			case 1:
				r := Rewriter{Slots: &s}
				for first := slot; first < slot+20; first += 7 {
					last := first + random.Int64N(7)
					r.Clear(first, last)
					for k := first; k <= last; k++ {
						want[k] = random.Int64N(3)
						r.Slots.Append(k, want[k])
					}
				}
				r.Done()
			default:
				n := random.Int64N(20) - 5
				want[slot] += s.Add(slot, n)
			}
			maps.DeleteFunc(want, func(_, n int64) bool { return n == 0 })
			require.Equal(t, want, maps.Collect(s.Range(Earliest, Latest)), "seed %d", seed)
			var sum int64
			for k := slot - 9; k <= slot+5; k++ {
				sum += want[k]
			}
			require.Equal(t, sum, s.Sum(slot-9, slot+5), "seed %d", seed)
		}
	}
}

func TestSlotsSaturate(t *testing.T) {
	var s Slots
	for slot := range int64(5000) {
		s.Add(slot, MaxCount-1)
		assert.EqualValues(t, 1, s.Add(slot, 7))
	}
	assert.EqualValues(t, math.MaxInt64, s.Sum(0, 4999))
	assert.EqualValues(t, 2*MaxCount, s.Sum(4998, 4999), "exact again once the range is small enough")
}

func TestMemoryIsBoundedByTheWindow(t *testing.T) {
	var s Slots
	for slot := range int64(10_000) {
		s.Trim(slot - 59)
		s.Add(slot, 1)
	}
	assert.EqualValues(t, 64*cellBytes, s.Bytes())
}

func TestReach(t *testing.T) {
	var s Slots
	for _, slot := range []int64{1, 5, 5, 9} {
		s.Add(slot, 1)
	}
	for amount, want := range map[int64]int64{1: 5, 2: 5, 3: 9} {
		slot, ok := s.Reach(2, amount)
		assert.True(t, ok)
		assert.Equal(t, want, slot)
	}
	_, ok := s.Reach(2, 4)
	assert.False(t, ok)
}

func TestLiveLosesNoHitToARacingTakeOrUnstripe(t *testing.T) {
	var (
		mu    sync.Mutex
		live  Live
		taken int64
		wg    sync.WaitGroup
	)
	take := func() {
		_, n := live.Take()
		taken += n
	}
	for worker := range 4 {
		wg.Go(func() {
			for i := range int64(20_000) {
				slot := i / 1000
				if live.TryAdd(slot, 3) || live.TryAddStriped(slot, 3) {
					continue
				}
				mu.Lock()
				for !live.Add(slot, 3) {
					take()
				}
				switch worker {
				case 0:
					take()
				case 1:
					live.Unstripe()
				default:
					live.Stripe()
				}
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	take()
	assert.EqualValues(t, 4*20_000*3, taken)
}

func TestAStripedLiveCountsOnlyWhatWasSpent(t *testing.T) {
	var live Live
	require.True(t, live.Add(7, 1))
	require.True(t, live.Stripe())
	require.False(t, live.Stripe())
	for range 500 {
		require.True(t, live.TryAdd(7, 1) || live.TryAddStriped(7, 1) || live.Add(7, 1))
	}
	assert.False(t, live.TryAddStriped(8, 1))
	assert.EqualValues(t, 501, live.Sum(7, 7))

	stale := live.stripes.Load()
	require.True(t, live.Unstripe())
	assert.Zero(t, stale.unspent(), "a core that still sees the words can spend nothing")
	assert.EqualValues(t, 501, live.Sum(7, 7))

	live.Stripe()
	require.True(t, live.Add(7, 1))
	slot, n := live.Take()
	assert.Equal(t, [2]int64{7, 502}, [2]int64{slot, n})
	assert.Zero(t, live.stripes.Load().unspent())

	require.True(t, live.Add(9, 1))
	assert.EqualValues(t, 1, live.Sum(9, 9), "it starts the next slot while striped")
}

func TestACoreThatLostItsNumberAllocatesNothing(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		coreNumbers.Get() // as a collection does, and the race detector at random
		Core()
		renumberCore()
	}))
}
