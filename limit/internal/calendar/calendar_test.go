package calendar_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/limit/internal/calendar"
)

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	z, err := calendar.ParseZone(name)
	require.NoError(t, err)
	return z
}

// Havana changes its clocks at midnight, Lord Howe by half an hour, and Kathmandu is 45 minutes off.
func TestPeriodsHaveNoGapAndNoOverlap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	year := time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, name := range []string{"America/Havana", "Australia/Lord_Howe", "Asia/Kathmandu", "America/New_York"} {
		for unit := calendar.Hour; unit <= calendar.Month; unit++ {
			for _, start := range []time.Time{{}, year.Add(time.Duration(rng.IntN(9999)) * 15 * time.Minute), time.Date(2027, 1, 31, 2, 15, 0, 0, zone(t, name))} {
				c := calendar.New(unit, zone(t, name), start)
				_, longest := c.Survey(year)
				for from, to := c.Bounds(year); to.Year() == 2027; from, to = c.Bounds(to) {
					require.True(t, to.After(from) && to.Sub(from) <= longest, "%v from %v to %v", c, from, to)
					for _, at := range []time.Time{from, to.Add(-1), from.Add(time.Duration(rng.Int64N(int64(to.Sub(from)))))} {
						if a, b := c.Bounds(at); !a.Equal(from) || !b.Equal(to) {
							t.Fatalf("%v: %v is from %v to %v, and also from %v to %v", c, at, from, to, a, b)
						}
					}
					if next, _ := c.Bounds(to); !next.Equal(to) {
						t.Fatalf("%v: one period ends at %v, and the next begins at %v", c, to, next)
					}
					if start.IsZero() && unit == calendar.Day {
						require.Equal(t, from.Day(), to.Add(-1).Day(), from)
						require.NotEqual(t, from.Day(), to.Day(), from)
					}
				}
			}
		}
	}
}

func TestSurveyPassesTheEndOfADistantLeapYear(t *testing.T) {
	_, longest := calendar.New(calendar.Day, zone(t, "America/New_York"), time.Time{}).Survey(time.Date(2040, time.June, 1, 0, 0, 0, 0, time.UTC))
	assert.Equal(t, 25*time.Hour, longest)
}
