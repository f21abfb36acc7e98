package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/examples/internal/program"
	"github.com/hitring/hitring/hitringtest"
)

func TestMain(m *testing.M) { program.Main(m, main) }

func order(h http.Handler) {
	h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/orders", nil))
}

func TestEachStageWritesItsCounters(t *testing.T) {
	rdb := program.Redis(t)
	// The new counter lacks the order of stage 1, since this test does not wait an hour.
	for i, want := range []string{"1\n", "2\n", "2\n", "3\n"} {
		p := program.Serve(t, rdb, "STAGE="+strconv.Itoa(i+1))
		order(p.Handler())
		assert.Equal(t, want, program.Get(p.Handler(), "/orders").Body.String())
		p.Stop()
	}
	program.Start(t, rdb, program.Options{Env: []string{"STAGE=5"}}).Wait(1)
}

func TestARollingChangeOfResolutionLeavesNoGap(t *testing.T) {
	_, fleet := hitringtest.New(t, aggregator.Config{})
	var servers [2][]*aggregator.Counter
	deploy := func(server int, stage string) {
		for _, counter := range servers[server] {
			require.NoError(t, counter.Close(t.Context()))
		}
		servers[server] = nil
		for _, config := range stages[stage] {
			servers[server] = append(servers[server], fleet.NewCounter(config))
		}
	}
	// Each server takes an order every quarter of an hour.
	var orders int
	serve := func(quarters int) {
		for range quarters {
			fleet.Advance(15 * time.Minute)
			order(routes(servers[0]))
			order(routes(servers[1]))
			orders += 2
			fleet.Advance(0)
			for _, counters := range servers {
				require.Equal(t, fmt.Sprintln(min(orders, 8)), program.Get(routes(counters), "/orders").Body.String())
			}
		}
	}
	deploy(0, "1")
	deploy(1, "1")
	serve(2)
	for _, stage := range []string{"2", "3", "4"} {
		deploy(0, stage)
		serve(1)
		deploy(1, stage)
		serve(4)
	}
}

func TestARollingChangeOfRetentionKeepsEveryHit(t *testing.T) {
	longer := newConfig
	longer.Retention = 30 * 24 * time.Hour
	before, fleet := hitringtest.New(t, newConfig)
	before.Hit("placed")
	fleet.Advance(30 * time.Minute)

	after := fleet.NewCounter(longer)
	fleet.Advance(time.Second)
	before.Hit("placed")
	after.Hit("placed")
	fleet.Advance(10 * time.Minute)
	require.NoError(t, before.Close(t.Context()))

	for range 4 {
		n, err := after.Count(t.Context(), "placed", longer.Retention)
		require.NoError(t, err)
		assert.EqualValues(t, 3, n, "at %v", fleet.Now())
		fleet.Advance(7 * 24 * time.Hour)
	}
}
