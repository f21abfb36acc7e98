package server

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

// board polls until the first scan for top keys has ended.
func (f *fixture) board(query string) dashboardBody {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		body := decoded[dashboardBody](f.t, f.get("/v1/dashboard?"+query), http.StatusOK)
		require.Empty(f.t, body.RankingError)
		if !body.Ranking.Read.IsZero() {
			return body
		}
	}
	f.t.Fatal("no top keys in a minute")
	return dashboardBody{}
}

func tilesOf(body dashboardBody) string {
	var tiles []string
	for _, t := range body.Overview.Tiles {
		count := "none"
		if t.Count != nil {
			count = fmt.Sprint(*t.Count)
		}
		tiles = append(tiles, t.Window+"="+count)
	}
	return strings.Join(tiles, " ")
}

func TestDashboardFitsItsCounter(t *testing.T) {
	for _, tc := range []struct {
		resolution, retention   time.Duration
		tiles, windows, initial string
	}{
		{time.Second, time.Hour, "1s=5 1m=7 1h=7", "1m 5m 15m 1h", "1m"},
		{time.Second, 90 * time.Second, "1s=5 1m=7 1m30s=7", "1m 1m30s", "1m"},
		{time.Second, 10 * time.Second, "1s=5 10s=7", "10s", "10s"},
		{time.Minute, time.Hour, "1m=5 1h=7", "15m 1h", "1h"},
		{time.Minute, 7 * day, "1m=5 1h=7 1d=7", "15m 1h 6h 1d 7d", "1h"},
		{time.Hour, 30 * day, "1h=5 1d=7 7d=7", "1d 7d 30d", "7d"},
		{time.Hour, time.Hour, "1h=2", "1h", "1h"},
	} {
		t.Run(fmt.Sprint(tc.retention, " of ", tc.resolution), func(t *testing.T) {
			f := newFixture(t, aggregator.Config{Resolution: tc.resolution, Retention: tc.retention}, "")
			f.hit(`{"key":"k","n":5}`)
			f.advance(tc.resolution)
			f.hit(`{"key":"k","n":2}`)
			f.flush()

			body := f.board("")
			require.Equal(t, tc.tiles, tilesOf(body))
			require.Equal(t, tc.windows, strings.Join(body.Windows, " "))
			require.Equal(t, tc.initial, body.Window)
			require.LessOrEqual(t, len(body.Chart.Points), defaultPoints+1)
			require.Len(t, body.Ranking.Keys, 1)
			require.Equal(t, body.Ranking.Total, body.Ranking.Keys[0].Count)
		})
	}
}

func TestLastSecondWaitsForTheSlowestServer(t *testing.T) {
	for lag, want := range map[time.Duration]string{10 * time.Second: "1s=5 1m=105", 5 * time.Minute: "1s=none 1m=100"} {
		cfg := aggregator.Config{Retention: time.Minute}
		f := newFixture(t, cfg, "")
		slow := f.join(cfg)
		f.hit(`{"key":"k","n":5}`)
		f.advance(time.Second)
		f.flush()
		require.NoError(t, slow.Flush(t.Context()))
		f.advance(lag)
		f.hit(`{"key":"k","n":100}`)
		f.advance(time.Second)
		f.flush()

		body := f.board("")
		require.Equal(t, want, tilesOf(body))
		require.Equal(t, noon, body.Overview.Tiles[0].Slot)
	}
}

func TestAnyKeyIsLegibleAndOpensItsChart(t *testing.T) {
	labels := map[string]string{
		"<b>é 日本&+#": "<b>é 日本&+#",
		"caf\xe9":    `"caf\xe9"`,
		"a\u202eb\n": `"a\u202eb\n"`,
		" a":         `" a"`,
		`" a"`:       `"\" a\""`,
	}
	f := newFixture(t, aggregator.Config{}, "")
	for key := range labels {
		require.NoError(t, f.counter.Add(key, int64(len(key))))
	}
	ranked := f.board("").Ranking.Keys
	require.Len(t, ranked, len(labels))
	for _, r := range ranked {
		key, err := url.QueryUnescape(r.Query)
		require.NoError(t, err)
		require.Equal(t, labels[key], r.Label)
		points := f.board("key=" + r.Query).Chart.Points
		require.EqualValues(t, len(key), points[len(points)-1].Count)
	}
}
