package level_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/level"
)

const (
	day = 24 * time.Hour

	// start is a midnight, in Unix seconds.
	start = 1_800_144_000
)

func TestRetentionDecidesTheLevels(t *testing.T) {
	for _, test := range []struct {
		resolution, retention time.Duration
		levels                []level.Level
		primary               level.Level
	}{
		{time.Second, time.Hour, []level.Level{level.Base}, level.Base},
		{time.Second, day, []level.Level{level.Base, level.Minute}, level.Base},
		{time.Second, 2 * day, []level.Level{level.Base, level.Minute}, level.Minute},
		{time.Second, 400 * day, []level.Level{level.Base, level.Minute, level.Quarter, level.Day}, level.Quarter},
		{time.Minute, 2 * day, []level.Level{level.Base}, level.Base},
		{time.Minute, 60 * day, []level.Level{level.Base, level.Quarter, level.Day}, level.Base},
		{time.Minute, 61 * day, []level.Level{level.Base, level.Quarter, level.Day}, level.Quarter},
		{time.Hour, 400 * day, []level.Level{level.Base, level.Day}, level.Base},
	} {
		y := level.For(test.resolution, test.retention)
		assert.Equal(t, test.levels, slices.Collect(y.Levels()), test)
		assert.Equal(t, test.primary, y.Primary(), test)
	}
}

func TestAWindowSlidesByTheFinestLevelThatReachesThatFar(t *testing.T) {
	y := level.For(time.Second, 400*day)
	for length, want := range map[time.Duration]level.Window{
		time.Hour:               {Level: level.Base, Steps: 3600, Width: 1},
		time.Hour + time.Minute: {Level: level.Minute, Steps: 61, Width: 60},
		2 * day:                 {Level: level.Minute, Steps: 2880, Width: 60},
		400 * day:               {Level: level.Quarter, Steps: 38_400, Width: 900},
	} {
		w, err := y.Window(length)
		require.NoError(t, err)
		assert.Equal(t, want, w)
		assert.Equal(t, start+w.Width-int64(length/time.Second), w.First(start+w.Width-1))
	}
	for length, cause := range map[time.Duration]string{
		0: "1s", -time.Second: "1s", time.Hour + time.Second: "of 1m0s", 2*day + time.Minute: "of 15m0s", 401 * day: "Retention",
	} {
		_, err := y.Window(length)
		require.ErrorContains(t, err, cause)
	}
}

func TestALongWindowTakesFewBuckets(t *testing.T) {
	y, rng := level.For(time.Second, 400*day), rand.New(rand.NewPCG(1, 1))
	for length, most := range map[time.Duration]int64{time.Minute: 2, time.Hour: 5, day: 8, 31 * day: 11, 365 * day: 16} {
		w, err := y.Window(length)
		require.NoError(t, err)
		for range 500 {
			c := level.Cover{Layout: y, Now: start + rng.Int64N(60*86_400)}
			c.Add(w.First(c.Now), c.Now+1, level.Day)
			buckets := make(map[[2]int64]bool)
			for _, s := range c.Spans {
				for b := level.BucketOf(s.First); b <= level.BucketOf(s.Last); b++ {
					buckets[[2]int64{int64(s.Level), b}] = true
				}
			}
			require.LessOrEqual(t, int64(len(buckets)), most, "%v: %v", length, c.Spans)
		}
	}
}

// lengthened returns the layout of a counter whose Retention was changed at start.
func lengthened(resolution, from, to time.Duration) *level.Layout {
	former := level.For(resolution, from)
	if y := level.For(resolution, to); y.Tier() > former.Tier() {
		return y.Succeeding(former, start)
	}
	return level.For(resolution, to)
}

func TestACoverIsExactAndReadsOnlyWhatIsKept(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, y := range []*level.Layout{
		level.For(time.Second, time.Hour), level.For(time.Second, day), level.For(time.Second, 30*time.Hour),
		level.For(time.Second, 400*day), level.For(time.Minute, 400*day), level.For(time.Hour, 400*day),
		lengthened(time.Second, time.Hour, 35*day), lengthened(time.Second, day, 35*day), lengthened(time.Minute, day, 400*day),
		lengthened(time.Second, day, 35*day).Tolerating(start+600, start),
	} {
		for range 10_000 {
			now := (start + rng.Int64N(10<<rng.IntN(18))) / y.Resolution
			edgeNear := func(second int64) int64 {
				spread := int64(2) << rng.IntN(20)
				slot := max(y.Oldest(now), min(now, (second+rng.Int64N(2*spread)-spread)/y.Resolution))
				return slot - slot%y.Width(y.Finest(slot, now))
			}
			// Mistakes are likeliest where a level or a gap ends.
			ends := []int64{now * y.Resolution, now*y.Resolution - y.Base.Keep, now*y.Resolution - 48*3600, now*y.Resolution - y.All.Keep}
			for _, g := range y.Gaps {
				ends = append(ends, g.From, g.To)
			}
			near := ends[rng.IntN(len(ends))]
			if first, end := edgeNear(near), edgeNear(near); first >= y.Oldest(now) && first < end {
				c := level.Cover{Layout: y, Now: now}
				c.Add(first, end, level.Day)
				if !isSound(c, first, end) {
					t.Fatalf("%+v at %d covers %d to %d with %v", y, now, first, end, c.Spans)
				}
			}
		}
	}
}

func isSound(c level.Cover, next, end int64) bool {
	y := c.Layout
	for _, s := range c.Spans {
		width := y.Width(s.Level)
		if s.First*width != next || !y.Has(s.Level) || !y.Complete(s.Level, next, (s.Last+1)*width) {
			return false
		}
		for b := level.BucketOf(s.First); b <= level.BucketOf(s.Last); b++ {
			if y.Expiry(s.Level, b) <= c.Now {
				return false
			}
		}
		next = (s.Last + 1) * width
	}
	return next == end
}

func TestMergeServesAllInAnyOrderUntilTheyLapse(t *testing.T) {
	own := level.For(time.Second, time.Hour).Declared(0, start)
	wholeDay, month := level.For(time.Second, day).Declared(0, start), level.For(time.Second, 30*day).Declared(0, start)
	merged := own.Merge(start, wholeDay, month)
	assert.Equal(t, merged, own.Merge(start, month, wholeDay))
	for _, y := range []*level.Layout{own, wholeDay, month} {
		assert.True(t, merged.Serves(y))
		assert.False(t, y.Serves(merged))
	}
	for later, want := range map[int64][2]int64{1: {86_400, 30 * 86_400}, 30: {3600, 30 * 86_400}, 35: {3600, 3600}} {
		y := own.Merge(start+later*86_400, merged)
		assert.Equal(t, want, [2]int64{y.Base.Keep, y.All.Keep}, "after %d days", later)
	}
	assert.True(t, own.Merge(start, level.For(time.Second, time.Hour).Declared(1800, start)).Has(level.Minute), "for a long rule")
}

func TestALengtheningKeepsWhatWasStoredForAllOfRetention(t *testing.T) {
	former, y := level.For(time.Second, time.Hour), lengthened(time.Second, time.Hour, 35*day)
	var prolonged []int64
	for l, bucket := range y.Prolonged(former, start) {
		assert.Equal(t, level.Base, l)
		prolonged = append(prolonged, bucket)
	}
	for slot := former.Oldest(start); slot <= start; slot += 59 {
		assert.Contains(t, prolonged, level.BucketOf(slot))
		assert.Greater(t, y.Expiry(level.Base, level.BucketOf(slot)), slot+35*86_400-1)
		assert.False(t, y.Complete(level.Minute, slot, slot+1))
	}
	assert.Len(t, y.Tolerating(start+3600, start).Gaps, 1, "gaps that touch are joined")
	assert.Empty(t, y.Merge(start+36*86_400).Gaps)
}
