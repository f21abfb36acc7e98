package window_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/limit/internal/window"
)

func TestAPlanReadsEachSlotOfAWindowOnce(t *testing.T) {
	y := level.For(time.Second, 400*24*time.Hour)
	for _, text := range []string{"1s", "59s", "1m", "1h", "25h", "30d"} {
		length, err := window.Parse(text)
		require.NoError(t, err)
		w, err := y.Window(length)
		require.NoError(t, err)
		plain, long := window.Sliding(1, w), window.Sliding(1, w)
		long.Lengthen(2)
		for now := int64(1e11); now < 1e11+1e7; now += 99_991 {
			require.GreaterOrEqual(t, long.Leaves(now, now), now+1+2+int64(length/time.Second)*clock.Ticks)
			for _, r := range []window.Rule{plain, long} {
				leaves := r.Leaves(now, now)
				require.True(t, r.First(leaves-1) <= now && now < r.First(leaves), "%s at %d", text, now)

				slot := clock.SlotOfTick(now)
				next := clock.SlotOfTick(r.First(slot * clock.Ticks))
				for _, s := range window.NewSet([]window.Rule{r}).Plan(y, slot, slot+2, nil).Spans {
					if s.Level != level.Fine {
						require.Equal(t, next, s.First*y.Width(s.Level), "%s at %d", text, now)
						next = (s.Last + 1) * y.Width(s.Level)
					}
				}
				require.Equal(t, slot+3, next)
			}
		}
	}
}
