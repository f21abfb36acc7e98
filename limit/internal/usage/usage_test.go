package usage_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/limit/internal/usage"
	"github.com/hitring/hitring/limit/internal/window"
)

func TestAUsageJudgesItsOwnHitsAndItsShare(t *testing.T) {
	const now = 1000 * clock.Ticks
	var b buffer.Buffer
	b.Init(buffer.Config{
		Clock: clock.Manual(func() time.Time { return time.Unix(1000, 0) }, time.Second), ClockKnown: true,
		Layout: level.For(time.Second, time.Hour), MaxMemory: 1 << 20, FlushSoon: func() {},
	})
	rules := window.NewSet([]window.Rule{window.Sliding(50, level.Window{Steps: 60, Width: 1}), window.Sliding(10, level.Window{Steps: 1, Width: 1})})
	s, _ := b.LockKey("k")
	defer s.Unlock()
	u, stamp := usage.Of(rules, s, s.Entry("k")), b.StampAt(now, true)
	u.GoOffline()
	u.Admit(stamp, 3)
	u.AddOffline(stamp, 3)

	assert.Equal(t, window.Verdict{Rule: 1, Room: 7, Oldest: now, Reset: now + clock.Ticks}, u.Judge(rules, now, 8, 0))
	assert.True(t, u.Judge(rules, now, 8, 1).Allowed, "one of the hits is only reserved")
	assert.False(t, u.Fresh(1000e9), "it was never read")
	rule, room := u.Share(rules, now, 3)
	assert.Equal(t, 1, rule)
	assert.EqualValues(t, 1, room, "a third of 10 rounds up to 4")
}
