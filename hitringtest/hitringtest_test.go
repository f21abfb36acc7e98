package hitringtest_test

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/hitringtest"
	"github.com/hitring/hitring/limit"
)

const day = 24 * time.Hour

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func limiter(c *aggregator.Counter, rules string) *limit.Limiter {
	return must(limit.New(c, limit.Config{Rules: must(limit.ParseRules(rules))}))
}

func TestKeysExpireWithTheClock(t *testing.T) {
	c, fleet := hitringtest.New(t, aggregator.Config{})
	rdb := fleet.Client()
	c.Hit("key")
	fleet.Advance(0)
	before := must(rdb.DBSize(t.Context()).Result())

	fleet.Advance(time.Hour - time.Second)
	assert.EqualValues(t, 1, must(c.Count(t.Context(), "key", time.Hour)))
	assert.Equal(t, before, must(rdb.DBSize(t.Context()).Result()))

	fleet.Advance(time.Hour)
	assert.Equal(t, before-1, must(rdb.DBSize(t.Context()).Result()))
	assert.WithinDuration(t, fleet.Now(), must(rdb.Time(t.Context()).Result()), 0)
	assert.WithinDuration(t, fleet.Now(), c.Now(), 0)
}

func TestAdvanceBringsEveryServerUpToDate(t *testing.T) {
	a, fleet := hitringtest.New(t, aggregator.Config{Name: "views", Prefix: "shop:"})
	b := fleet.AddServer()
	estimate := func() int64 { return must(a.Estimate(t.Context(), "key", time.Hour)).Count }
	assert.Zero(t, estimate())

	for i, step := range []time.Duration{0, time.Second, 10 * time.Minute} {
		b.Hit("key")
		fleet.Advance(step)
		assert.EqualValues(t, i+1, estimate())
		assert.WithinDuration(t, fleet.Now(), must(a.Settled(t.Context())), 0)
	}
	require.NoError(t, b.Reset(t.Context(), "key"))
	require.NoError(t, b.Close(t.Context()))
	fleet.Advance(0)
	assert.Zero(t, estimate())
}

func TestCountersOfOtherNamesShareOnlyRedisAndTheClock(t *testing.T) {
	start := time.Date(2030, time.March, 5, 12, 0, 0, 0, time.UTC)
	a, fleet := hitringtest.New(t, aggregator.Config{TestClock: func() time.Time { return start }})
	b := fleet.NewCounter(aggregator.Config{Name: "other", Resolution: time.Minute})
	a.Hit("key")
	fleet.Advance(time.Minute)
	assert.Zero(t, must(b.Count(t.Context(), "key", time.Hour)))
	assert.WithinDuration(t, start.Add(time.Minute), b.Now(), 0)
	assert.Len(t, must(aggregator.List(t.Context(), fleet.Client())), 2)
}

func TestAYearPassesMonthByMonth(t *testing.T) {
	c, fleet := hitringtest.New(t, aggregator.Config{Retention: 400 * day})
	l := limiter(c, "2/calendar-month")
	for range 12 {
		assert.True(t, must(l.Allow(t.Context(), "key", 2)).Allowed)
		refusal := must(l.Allow(t.Context(), "key", 1))
		assert.False(t, refusal.Allowed)
		fleet.Advance(refusal.RetryAfter)
	}
	assert.Equal(t, time.Date(2002, time.January, 1, 0, 0, 0, 0, time.UTC), fleet.Now())
	assert.EqualValues(t, 24, must(c.Count(t.Context(), "key", 400*day)))
	assert.Zero(t, c.Stats().Lost)
}

func TestAnOutage(t *testing.T) {
	a, fleet := hitringtest.New(t, aggregator.Config{})
	b := fleet.AddServer()
	onA, onB := limiter(a, "10/min"), limiter(b, "10/min")
	a.Hit("seen")
	fleet.Advance(time.Minute)
	must(a.Estimate(t.Context(), "seen", time.Hour))

	fleet.StopRedis()
	_, err := a.Count(t.Context(), "key", time.Hour)
	require.ErrorIs(t, err, aggregator.ErrUnavailable)
	for _, l := range []*limit.Limiter{onA, onB} {
		d := must(l.Allow(t.Context(), "key", 1))
		assert.True(t, d.Degraded)
		assert.EqualValues(t, 4, d.Remaining, "each server has half of the limit")
	}
	fleet.Advance(10 * time.Second)
	assert.Equal(t, aggregator.Estimate{Count: 1, Age: 10 * time.Second}, must(a.Estimate(t.Context(), "seen", time.Hour)))

	fleet.StartRedis()
	d := must(onA.Allow(t.Context(), "key", 1))
	assert.False(t, d.Degraded)
	assert.EqualValues(t, 7, d.Remaining)

	fleet.StopRedis() // a test may end in an outage, with hits unsent
	a.Hit("key")
}

func TestAnOutageEndsForAServerWithNothingToSend(t *testing.T) {
	c, fleet := hitringtest.New(t, aggregator.Config{})
	l := limiter(c, "10/min")
	for range 3 {
		fleet.StopRedis()
		assert.True(t, must(l.Peek(t.Context(), "key")).Degraded)
		fleet.StartRedis()
		assert.False(t, must(l.Peek(t.Context(), "key")).Degraded)
	}
}

func TestWaitReturnsOnlyOnceTheClockHasMoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, fleet := hitringtest.New(t, aggregator.Config{})
		l := limiter(c, "1/min")
		must(l.Wait(t.Context(), "key", 1))
		passed := make(chan limit.Decision, 1)
		go func() { passed <- must(l.Wait(t.Context(), "key", 1)) }()

		fleet.Advance(59 * time.Second)
		time.Sleep(5 * time.Second)
		assert.Empty(t, passed)

		fleet.Advance(3 * time.Second)
		time.Sleep(1200 * time.Millisecond)
		assert.Len(t, passed, 1)
	})
}

func TestTheClockCanFollowABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, fleet := hitringtest.New(t, aggregator.Config{TestClock: time.Now})
		l, began := limiter(c, "2/10s"), time.Now()
		require.NoError(t, fleet.Client().Set(t.Context(), "brief", 1, 15*time.Second).Err())
		for range 6 {
			must(l.Wait(t.Context(), "key", 1))
		}
		assert.WithinRange(t, time.Now(), began.Add(20*time.Second), began.Add(21*time.Second))
		assert.Zero(t, must(fleet.Client().Exists(t.Context(), "brief").Result()))
	})
}

func TestALongPipelineGetsThrough(t *testing.T) {
	c, fleet := hitringtest.New(t, aggregator.Config{})
	for i := range 500 {
		c.Hit(strings.Repeat("k", 500) + strconv.Itoa(i))
	}
	fleet.Advance(time.Second)
	assert.EqualValues(t, 500, must(c.Total(t.Context(), time.Minute)))
}

// fatal records the message that would end a test.
type fatal struct{ testing.TB }

func (fatal) Fatalf(format string, _ ...any) { panic(format) }

func TestMisuseEndsTheTest(t *testing.T) {
	assert.PanicsWithValue(t, "hitringtest: %v", func() { hitringtest.New(fatal{t}, aggregator.Config{Name: "a b"}) })
	_, fleet := hitringtest.New(fatal{t}, aggregator.Config{})
	assert.Panics(t, func() { fleet.Advance(-time.Second) })
}
