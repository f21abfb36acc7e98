package main

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/examples/internal/program"
	"github.com/hitring/hitring/hitringtest"
)

func TestMain(m *testing.M) { program.Main(m, main) }

func TestTheSwitchGivesNobodyAFreshAllowance(t *testing.T) {
	rdb := program.Redis(t)
	before := program.Serve(t, rdb, "LIMITER=")
	assert.Equal(t, map[int]int{200: 3, 429: 1}, program.Statuses(4, before.Handler(), "/mail"))
	before.Stop()

	after := program.Serve(t, rdb, "LIMITER=hitring")
	assert.Equal(t, "too many mails\n", program.Get(after.Handler(), "/mail").Body.String())
	assert.Equal(t, map[int]int{200: 5, 429: 2}, program.Statuses(7, after.Handler(), "/"))
	after.Stop()
}

func TestBeforeTheSwitchHitringOnlyLogs(t *testing.T) {
	rdb := program.Redis(t)
	a, b := program.Serve(t, rdb, "LIMITER="), program.Serve(t, rdb, "LIMITER=")
	for _, p := range []*program.Process{a, b} {
		assert.Equal(t, map[int]int{200: 10}, program.Statuses(10, p.Handler(), "/"), "httprate counts in each process")
		p.Stop()
	}
	assert.NotContains(t, a.Stderr(), "would have refused")
	assert.Contains(t, b.Stderr(), "would have refused")
}

func TestRedisRateLetsMoreIntoAnHour(t *testing.T) {
	for switched, want := range map[bool]int{false: 5, true: 3} {
		counter, fleet := hitringtest.New(t, aggregator.Config{TestClock: func() time.Time { return time.Date(2025, time.May, 1, 0, 0, 0, 0, time.UTC) }})
		handler, err := routes(fleet.Client(), counter, switched)
		require.NoError(t, err)
		var sent int
		for range 3 {
			sent += program.Statuses(3, handler, "/mail")[http.StatusOK]
			fleet.Advance(21 * time.Minute)
		}
		assert.Equal(t, want, sent)
	}
}
