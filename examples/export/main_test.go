package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/examples/internal/program"
	"github.com/hitring/hitring/hitringtest"
)

func TestMain(m *testing.M) { program.Main(m, main) }

var usageConfig = aggregator.Config{Name: "api", Retention: 90 * 24 * time.Hour}

func TestADayIsExportedToTheSecond(t *testing.T) {
	rdb := program.Redis(t)
	day := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -5)
	date := day.Format(time.DateOnly)
	args := program.Options{Args: []string{date}}
	assert.Empty(t, program.Start(t, rdb, args).Wait(1), "there is no such counter yet")

	usage := program.Counter(t, rdb, usageConfig)
	require.NoError(t, usage.AddAll([]aggregator.Hit{
		{Key: "b, inc.", N: 100, Time: day.Add(-time.Second)},
		{Key: "b, inc.", N: 1, Time: day},
		{Key: "b, inc.", N: 2, Time: day.Add(24*time.Hour - time.Second)},
		{Key: "a", N: 7, Time: day.Add(time.Hour)},
		{Key: "c", N: 100, Time: day.Add(24 * time.Hour)},
	}))
	require.NoError(t, usage.Flush(t.Context()))
	assert.Equal(t, "day,customer,hits\n"+date+",a,7\n"+date+",\"b, inc.\",3\n", program.Start(t, rdb, args).Wait(0))
}

func TestOnlyAWholeDayIsExported(t *testing.T) {
	usage, fleet := hitringtest.New(t, usageConfig)
	day := fleet.Now()
	var out strings.Builder
	fleet.Advance(24*time.Hour - time.Second)
	fleet.AddServer().Hit("a")
	require.ErrorContains(t, export(t.Context(), usage, day, &out), "not complete")

	fleet.Advance(time.Second)
	require.NoError(t, export(t.Context(), usage, day, &out))

	fleet.Advance(usageConfig.Retention)
	require.ErrorIs(t, export(t.Context(), usage, day, &out), aggregator.ErrWindow)
	assert.Equal(t, "day,customer,hits\n2001-01-01,a,1\n", out.String())
}
