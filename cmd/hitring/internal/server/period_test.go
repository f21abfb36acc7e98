package server

import (
	"bufio"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

// history has hits on both sides of a midnight in India, which is 18:30 in UTC.
func history(t *testing.T) *fixture {
	f := newFixture(t, aggregator.Config{Retention: 30 * day}, "")
	f.hit(`[{"key":"t:a","n":1,"time":"2026-05-01T18:20:00Z"}, {"key":"t:a","n":20,"time":"2026-05-01T18:40:00Z"},
		{"key":"t:b","n":300,"time":"2026-05-02T10:00:00Z"}, {"key":"=u","n":4000}]`)
	f.flush()
	return f
}

func TestReadsOfARange(t *testing.T) {
	f := history(t)
	const may2 = "&from=2026-05-02&to=2026-05-03&zone=Asia/Kolkata"
	for target, want := range map[string]string{
		"/v1/count?key=t:a" + may2:                        `{"count":20}`,
		"/v1/count?key=t:a&from=2026-05-01&to=2026-05-02": `{"count":21}`,
		"/v1/count?match=t:" + may2:                       `{"count":320}`,
		"/v1/count?match=t:&window=30d":                   `{"count":321}`,
		"/v1/count?all=true&from=yesterday":               `{"count":4000}`,
		"/v1/top?n=1" + may2:                              `{"top":[{"key":"t:b","count":300}]}`,
		"/v1/top?match=t:a&window=7d":                     `{"top":[{"key":"t:a","count":21}]}`,
		"/v1/series?key=t:a&from=2026-05-01&to=2026-05-03&zone=%2B05:30&step=day": `{"step_seconds":86400,"points":[
			{"time":"2026-05-01T00:00:00+05:30","count":1,"partial":false},
			{"time":"2026-05-02T00:00:00+05:30","count":20,"partial":false}]}`,
	} {
		require.JSONEq(t, want, f.get(target).Body.String(), target)
	}
	for _, query := range []string{"window=30d", "window=30d&zone=Asia/Kolkata", "window=30d&step=week", "from=2026-04-20"} {
		var sum int64
		for _, p := range decoded[seriesBody](t, f.get("/v1/series?all=true&"+query), http.StatusOK).Points {
			sum += p.Count
		}
		require.EqualValues(t, 4321, sum, query)
	}
}

func TestBadRangeNamesItsParameter(t *testing.T) {
	f := history(t)
	for query, cause := range map[string]string{
		"from=03/04/2026":           "from: ",
		"from=today&to=yesterday":   "to: ",
		"from=today&zone=IST":       "zone: ",
		"window=1h&zone=Mars":       "zone: ",
		"from=2026-01-01":           "from, to: ",
		"from=2026-05-01T10:00:01Z": "from, to: ",
		"to=today":                  "from is missing",
		"window=1h&from=today":      "either window, or from",
	} {
		for _, path := range []string{"/v1/count?key=k&", "/v1/count?match=k&", "/v1/series?key=k&", "/v1/top?", "/v1/export?"} {
			requireRefusal(t, f.get(path+query), http.StatusBadRequest, cause)
		}
	}
	requireRefusal(t, f.get("/v1/count?window=1h&key=k&match=k"), http.StatusBadRequest, "only one of")
	requireRefusal(t, f.get("/v1/export?window=1h&format=xls"), http.StatusBadRequest, "format: ")
}

func TestExport(t *testing.T) {
	f := history(t)
	w := f.get("/v1/export?window=1h")
	require.Equal(t, "key,count,key_base64\n\"'=u\",4000,\n", w.Body.String())
	require.Equal(t, "text/csv; charset=utf-8", w.Header().Get("Content-Type"))
	w = f.get("/v1/export?from=2026-05-01&match=t:&format=jsonl")
	require.ElementsMatch(t, []string{`{"key":"t:a","count":21}`, `{"key":"t:b","count":300}`}, strings.Fields(w.Body.String()))
	w = f.get("/v1/export?window=1h&match=none&format=jsonl")
	require.Empty(t, w.Body.String())
	require.Equal(t, "application/jsonl", w.Header().Get("Content-Type"))
}

// onWrite calls a function before each write.
type onWrite struct {
	http.ResponseWriter
	call func()
}

func (w onWrite) Write(b []byte) (int, error) {
	w.call()
	return w.ResponseWriter.Write(b)
}

func (w onWrite) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestAnExportThatFailsCannotPassForWhole(t *testing.T) {
	f := newFixture(t, aggregator.Config{Retention: time.Minute}, "")
	for i := range 1000 {
		f.counter.Hit(fmt.Sprintf("k%0200d", i))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, outOfTime := context.WithCancel(r.Context())
		defer outOfTime()
		f.handler.ServeHTTP(onWrite{w, outOfTime}, r.WithContext(ctx))
	}))
	defer server.Close()
	response, err := server.Client().Get(server.URL + "/v1/export?window=1m")
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
	file, err := io.ReadAll(response.Body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	rows, err := csv.NewReader(strings.NewReader(string(file))).ReadAll()
	require.Error(t, err, "%d rows", len(rows))

	old, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET /v1/export?window=1m HTTP/1.0\r\nHost: localhost\r\n\r\n")))
	require.NoError(t, err)
	w := httptest.NewRecorder()
	f.handler.ServeHTTP(w, old)
	requireRefusal(t, w, http.StatusBadRequest, "HTTP/1.1")
}

func TestTheDashboardGoesByLocalDays(t *testing.T) {
	f := history(t)
	body := f.board("window=7d&zone=Asia/Kolkata&match=t:")
	require.Equal(t, days{Zone: "Asia/Kolkata", Oldest: "2026-04-05", Today: "2026-05-04", First: "2026-04-28", Last: "2026-05-04"}, body.Days)
	require.Equal(t, "2026-04-28T00:00:00+05:30", body.Chart.Points[0].Time.Format(time.RFC3339))
	require.Len(t, body.Ranking.Keys, 2)
	require.Len(t, f.board("window=30d&zone=America/New_York").Chart.Points, 30)

	body = f.board("first=2026-05-02&last=2026-05-02&zone=Asia/Kolkata&match=t:a")
	require.EqualValues(t, 320, body.Ranking.Total)
	require.Equal(t, "key,count,key_base64\n\"t:a\",20,\n", f.get("/v1/export?"+body.Export).Body.String())
	for _, query := range []string{"first=2026-04-04", "first=2026-05-05", "first=2026-05-02&last=2026-05-01", "last=2026-05-01", "first=2026-05-0"} {
		requireRefusal(t, f.get("/v1/dashboard?"+query), http.StatusBadRequest, "from 2026-04-05 to 2026-05-04")
	}

	hourly := newFixture(t, aggregator.Config{Resolution: time.Hour, Retention: 30 * day}, "")
	require.Equal(t, "UTC", hourly.board("zone=Asia/Kolkata").Days.Zone, "its midnight splits an hour")
	require.Equal(t, "Europe/Berlin", hourly.board("zone=Europe/Berlin").Days.Zone)
}
