package window

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

var testNow = time.Date(2027, 11, 20, 20, 7, 9, 5e8, time.UTC)

func counter(t *testing.T, resolution, retention time.Duration) *aggregator.Counter {
	rdb := redis.NewClient(&redis.Options{Addr: miniredis.RunT(t).Addr()})
	c, err := aggregator.New(rdb, aggregator.Config{
		Name: "api", Resolution: resolution, Retention: retention, Logger: slog.New(slog.DiscardHandler), TestClock: func() time.Time { return testNow },
	})
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, c.Close(context.Background()))
		rdb.Close()
	})
	return c
}

func TestZones(t *testing.T) {
	for text, offset := range map[string]string{
		"": "Z", "utc": "Z", " Asia/Kolkata\r\n": "+05:30", "asia/kolkata": "+05:30", "AMERICA/NEW YORK": "-05:00", "Japan": "+09:00",
		"+05:45": "+05:45", "-0330": "-03:30", "UTC+2": "+02:00", "-00:30": "-00:30",
	} {
		zone, err := Zone(text)
		require.NoError(t, err, text)
		assert.Equal(t, offset, testNow.In(zone).Format("Z07:00"), text)
	}
	for _, text := range []string{"IST", "est", "CEST", "Mars/Olympus", "+25:00", "5", "../UTC", "Asia"} {
		_, err := Zone(text)
		assert.Error(t, err, text)
	}
}

func TestInstants(t *testing.T) {
	c := counter(t, time.Second, 400*day)
	zone, err := Zone("America/New_York")
	require.NoError(t, err)
	for want, texts := range map[string][]string{
		"2027-03-01T00:00:00-05:00": {"2027-03", "2027-03-01", "\ufeff2027/3/1\r\n", "2027-03-01 0:00", "2027-03-01T05:00:00.000Z", "1803877200", "@1803877200"},
		"2027-07-04T09:30:00-04:00": {"2027-07-04 09:30", "2027-07-04t9:30:00", "2027-07-04T19:00:00+05:30", "2027-07-04 13:30 UTC", "2027-07-04 15:30:00 +0200"},
		"2027-11-20T00:00:00-05:00": {"today", "Today"},
		"2027-11-19T00:00:00-05:00": {"yesterday"},
		"2027-11-20T15:02:10-05:00": {"5m", "-5m", "now-5m", "now - 5m", "5 minutes ago", "5m AGO"},
		"2027-11-20T13:08:00-05:00": {"2h ago"},
		"2027-11-17T15:15:00-05:00": {"3 days ago"},
	} {
		for _, text := range texts {
			got, err := Instant(c, text, zone)
			require.NoError(t, err, text)
			assert.Equal(t, want, got.Format(time.RFC3339Nano), text)
		}
	}
	for text, cause := range map[string]string{
		"03/04/2027": "year first", "3.4.27": "year first", "20270304": "10 digits", "1803877200000": "10 digits", "1M ago": "months",
		"2027-03-14 02:30": "skip", "2027-11-07 01:30": "twice", "2027-02-30": "not a time", "09:30": "not a time", "": "not a time",
		"2027-03-14 09:30 pm": "offset", "2027-03-14T09:30:00 05:30": "%2B", "2027-03-14 09:30 EST": "offset", "401d ago": "Retention",
	} {
		_, err := Instant(c, text, zone)
		assert.ErrorContains(t, err, cause, text)
	}
}

func TestEdgesFollowTheClocks(t *testing.T) {
	c := counter(t, time.Second, 400*day)
	for _, test := range []struct {
		zone, from, to, step string
		hours                []float64
	}{
		{"America/New_York", "2027-03-13", "2027-03-16", "day", []float64{24, 23, 24}},
		{"America/New_York", "2027-11-06", "2027-11-09", "1d", []float64{24, 25, 24}},
		{"America/New_York", "2027-11-07", "2027-11-07 03:00", "hour", []float64{1, 1, 1, 1}},
		{"America/New_York", "2027-03-14", "2027-03-15", "6h", []float64{5, 6, 6, 6}},
		{"America/Havana", "2027-03-13", "2027-03-16", "day", []float64{24, 23, 24}}, // no midnight
		{"America/Havana", "2027-11-06", "2027-11-09", "day", []float64{24, 25, 24}}, // two midnights
		{"America/Santiago", "2027-04-02", "2027-04-05", "day", []float64{24, 25, 24}},
		{"Asia/Kathmandu", "2027-05-01 00:15", "2027-05-01 02:30", "hour", []float64{0.75, 1, 0.5}},
		{"UTC", "2027-01-01", "2027-01-12", "week", []float64{72, 168, 24}},
		{"Europe/Berlin", "2027-02", "2027-05", "month", []float64{672, 743, 720}},
		{"UTC", "yesterday", "", "day", []float64{24, 24}},
	} {
		r, err := ParseRange(c, test.from, test.to, test.zone)
		require.NoError(t, err)
		step, err := ParseInterval(test.step)
		require.NoError(t, err)
		edges, err := r.Edges(step, len(test.hours))
		require.NoError(t, err)
		var hours []float64
		for i, edge := range edges[1:] {
			hours = append(hours, edge.Sub(edges[i]).Hours())
		}
		assert.Equal(t, test.hours, hours, test)
		_, err = r.Edges(step, len(test.hours)-1)
		assert.ErrorIs(t, err, aggregator.ErrWindow)
	}
}

func TestTheCounterServesTheDefaultStep(t *testing.T) {
	for _, resolution := range []time.Duration{time.Second, time.Minute, time.Hour} {
		c := counter(t, resolution, 400*day)
		for _, length := range []time.Duration{time.Hour, 61 * time.Minute, 2 * day, 49 * time.Hour, 61 * day, 400 * day} {
			r, err := Last(c, length, time.UTC)
			if c.CheckWindow(length) != nil {
				require.ErrorIs(t, err, aggregator.ErrWindow)
				continue
			}
			require.NoError(t, c.AddAt(length.String(), 1, r.From))
			_ = c.AddAt(length.String(), 2, r.From.Add(-time.Second)) // fails beyond Retention
			inWindow, err := c.Count(t.Context(), length.String(), length)
			require.NoError(t, err)
			inRange, err := r.Count(t.Context(), c, new(length.String()))
			require.NoError(t, err)
			assert.Equal(t, []int64{1, 1}, []int64{inWindow, inRange}, "%v of %v", length, resolution)

			old := Range{From: r.From, To: r.From.Add(time.Hour)}
			for _, r := range []Range{r, old} {
				_, err := r.Series(t.Context(), c, new("a"), r.Interval(c, 60), 130)
				require.NoError(t, err, "%v of %v", length, resolution)
			}
		}
	}
}
