package main

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/examples/internal/program"
	"github.com/hitring/hitring/hitringtest"
)

func TestMain(m *testing.M) { program.Main(m, main) }

func TestOtherServersFailuresRaiseTheAlert(t *testing.T) {
	rdb := program.Redis(t)
	p := program.Start(t, rdb, program.Options{})
	failures := program.Counter(t, rdb, aggregator.Config{Name: "failures"})
	require.NoError(t, failures.AddAll([]aggregator.Hit{{Key: "5xx:/pay", N: 10}, {Key: "5xx:/cart", N: 9}, {Key: "4xx:/pay", N: 50}}))
	p.Await("/pay")
	assert.Equal(t, "\"/pay\" failed 10 times in the last minute\n", p.Stop())
}

func TestEachEpisodeAlertsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures, fleet := hitringtest.New(t, aggregator.Config{})
		alerts := make(chan string, 100)
		go func() { assert.NoError(t, watch(t.Context(), failures, func(message string) { alerts <- message })) }()
		news := func() (messages []string) {
			time.Sleep(3 * time.Second)
			for range len(alerts) {
				messages = append(messages, <-alerts)
			}
			return messages
		}
		for range 2 {
			require.NoError(t, failures.Add("5xx:/pay", 10))
			assert.Equal(t, []string{`"/pay" failed 10 times in the last minute`}, news())
			failures.Hit("5xx:/pay")
			assert.Empty(t, news())

			fleet.StopRedis()
			outage := news()
			require.Len(t, outage, 1)
			assert.Contains(t, outage[0], "cannot read")
			fleet.StartRedis()
			assert.Empty(t, news())

			fleet.Advance(time.Minute)
			assert.Empty(t, news())
		}
	})
}
