package server

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

func decode(body string) ([]aggregator.Hit, error) {
	d := decoder[aggregator.Hit]{form: hitForm}
	d.body.WriteString(body)
	if err := d.decode(); err != nil {
		return nil, err
	}
	return d.objects, nil
}

func TestDecodeReadsEverySpelling(t *testing.T) {
	one := []aggregator.Hit{{Key: "k", N: 1}}
	for body, want := range map[string][]aggregator.Hit{
		`{"key":"k"}`:                     one,
		"\uFEFF" + `{"key":"k"}`:          one,
		"\r\n{\r\n\t\"key\" : \"k\"}\r\n": one,
		`{"\u006bey":"\u006b"}`:           one,
		`[{"n":1,"key":"k"}]`:             one,
		`[]`:                              nil,
		`{"key":" é\"\u0000😀 ","n":0}`:    {{Key: " é\"\x00😀 "}},
		`{"key":"\ud83d\ude00"}`:          {{Key: "😀", N: 1}},

		`[{"key":"a\/","n":7},{"key":"b\/"}]`:       {{Key: "a/", N: 7}, {Key: "b/", N: 1}},
		`{"key":"k","time":"2026-05-04T12:00:00Z"}`: {{Key: "k", N: 1, Time: noon}},
		`{"key":"k","time":"2026-05-04 12:00:00Z"}`: {{Key: "k", N: 1, Time: noon}},
		`{"key":"k","time":1777896000}`:             {{Key: "k", N: 1, Time: noon}},
		`{"key":"k","time":1777896000.75}`:          {{Key: "k", N: 1, Time: noon}},
	} {
		got, err := decode(body)
		require.NoError(t, err, body)
		require.Equal(t, want, got, body)
	}
}

var badBodies = map[string]string{
	``:                          "empty",
	`key=k`:                     "not JSON",
	`{'key':'k'}`:               "not JSON",
	`{"key":"k"`:                "unexpected EOF",
	`[{"key":"k"}`:              "unexpected EOF",
	`[{"key":"k"},]`:            "not JSON",
	`{"key":"k",}`:              "not JSON",
	`{1:"k"}`:                   "not JSON",
	`{"key":"k"}{"key":"k"}`:    "more follows",
	`[{"key":"k"}]]`:            "more follows",
	`null`:                      "a hit is an object",
	`[{"key":"k"},"k"]`:         "hit 2: a hit is an object",
	`[[{"key":"k"}]]`:           "hit 1: a hit is an object",
	`{}`:                        `"key" is missing`,
	`{"Key":"k"}`:               `unknown field "Key"`,
	`{"key":"k","count":5}`:     `unknown field "count"`,
	`{"key":"k","key":"j"}`:     "given twice",
	`{"n":1,"\u006e":2}`:        "given twice",
	`{"key":null}`:              `"key" is a string`,
	`{"key":7}`:                 `"key" is a string`,
	`{"key":""}`:                "1 to 1024 bytes",
	"{\"key\":\"caf\xe9\"}":     "invalid UTF-8",
	`{"key":"\ud83d"}`:          "surrogate",
	`{"key":"k","n":null}`:      "not null",
	`{"key":"k","n":1.5}`:       "not 1.5",
	`{"key":"k","n":1.000}`:     "not 1.000",
	`{"key":"k","n":"2"}`:       `not "2"`,
	`{"key":"k","n":-1}`:        "not -1",
	`{"key":"k","time":null}`:   "not null",
	`{"key":"k","time":0}`:      "older than the Retention",
	`{"key":"k","time":1e300}`:  "Unix seconds",
	`{"key":"k","time":-1e300}`: "Unix seconds",

	`{"key":"k","n":1099511627777}`:             "2^40",
	`{"key":"k","n":18446744073709551617}`:      "2^40",
	`{"key":"k","time":1777896000000}`:          "Unix seconds",
	`{"key":"k","time":"2026-05-04T12:00:00"}`:  "RFC 3339",
	`{"key":"k","time":"0001-01-01T00:00:00Z"}`: "RFC 3339",
	`[{"key":"k"},{"key":"k","n":-1}]`:          `hit 2: "n"`,
	`[{"key":"k"},{"key":"k","time":1.8e9}]`:    "ahead of the clock",
}

func TestBadBodyNamesItsCauseAndCountsNothing(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	for body, cause := range badBodies {
		t.Run(body, func(t *testing.T) { requireRefusal(t, f.post(body), http.StatusBadRequest, cause) })
	}
	requireRefusal(t, f.do(http.MethodPost, "/v1/hits?n=5", `{"key":"k"}`), http.StatusBadRequest, "not in the query")
	require.Zero(t, f.counter.Stats().Accepted)

	f.hit(`{"key":"k"}`) // on a decoder that has failed before
	require.EqualValues(t, 1, f.counter.Stats().Accepted)
}

// Whatever the decoder takes, encoding/json reads the same way.
func FuzzDecode(f *testing.F) {
	f.Add(`[{"key":"a\u00e9","n":3},{"key":"b","time":1777896000}]`)
	for body := range badBodies {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		hits, err := decode(body)
		if err != nil {
			require.Equal(t, http.StatusBadRequest, statusOf(err))
			return
		}
		if body = strings.TrimSpace(strings.TrimPrefix(body, "\uFEFF")); body[0] != '[' {
			body = "[" + body + "]"
		}
		var want []struct {
			Key string `json:"key"`
			N   *int64 `json:"n"`
		}
		require.NoError(t, json.Unmarshal([]byte(body), &want))
		require.Len(t, hits, len(want))
		for i, hit := range want {
			if hit.N == nil {
				hit.N = new(int64(1))
			}
			require.Equal(t, hit.Key, hits[i].Key)
			require.Equal(t, *hit.N, hits[i].N)
		}
	})
}

func batchOf(n int, key func(i int) string) string {
	hits := make([]string, n)
	for i := range hits {
		hits[i] = `{"key":"` + key(i) + `"}`
	}
	return "[" + strings.Join(hits, ",") + "]"
}

func sameKey(int) string { return "k" }

func TestDecodeAllocatesOnlyKeys(t *testing.T) {
	d := decoder[aggregator.Hit]{form: hitForm}
	body := batchOf(100, func(int) string { return "home" })
	allocs := testing.AllocsPerRun(10, func() {
		d.body.Reset()
		d.body.WriteString(body)
		if err := d.decode(); err != nil || len(d.objects) != 100 {
			t.Fatal(len(d.objects), err)
		}
	})
	require.LessOrEqual(t, allocs, 102.0)
}

func TestHitsLandInTheirOwnSlots(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	f.hit(`{"key":"k","n":2}`)
	f.hit(`{"key":"k","n":30,"time":"2026-05-04T13:59:30+02:00"}`)
	f.hit(`[{"key":"k","n":400,"time":1777895000},{"key":"other"}]`)
	for window, want := range map[string]int64{"1s": 2, "1m": 32, "1h": 432} {
		require.Equal(t, want, decoded[countBody](t, f.get("/v1/count?key=k&window="+window), http.StatusOK).Count, window)
	}
}

func TestLimitsOfBodyAndBatch(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	send := func(body io.Reader) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		f.handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "http://localhost/v1/hits", body))
		return w
	}
	hit := `{"key":"k"}`
	largest := hit + strings.Repeat(" ", maxBodyBytes-len(hit))
	requireRefusal(t, f.post(largest+" "), http.StatusRequestEntityTooLarge, "8 MiB")
	ofUnknownLength := io.MultiReader(strings.NewReader(largest + " "))
	requireRefusal(t, send(ofUnknownLength), http.StatusRequestEntityTooLarge, "8 MiB")
	requireRefusal(t, f.post(batchOf(maxBatch+1, sameKey)), http.StatusRequestEntityTooLarge, "100000 hits")
	cut := io.MultiReader(strings.NewReader(hit), iotest.ErrReader(io.ErrUnexpectedEOF))
	requireRefusal(t, send(cut), http.StatusBadRequest, "cut short")
	require.Zero(t, f.counter.Stats().Accepted)

	f.hit(largest)
	f.hit(batchOf(maxBatch, sameKey))
	require.EqualValues(t, 1+maxBatch, f.counter.Stats().Accepted)
}

func newKeys(batch int) string {
	return batchOf(50, func(i int) string { return fmt.Sprint("key-", batch, "-", i) })
}

func TestFullMemoryIsFlushedBeforeRefusing(t *testing.T) {
	f := newFixture(t, aggregator.Config{MaxMemory: 64 << 10}, "")
	for batch := range 30 {
		f.hit(newKeys(batch))
	}
	total, err := f.counter.Total(t.Context(), time.Minute)
	require.NoError(t, err)
	require.EqualValues(t, 30*50, total)
}

func TestHitsAreTakenWithRedisAwayUntilMemoryIsFull(t *testing.T) {
	f := newFixture(t, aggregator.Config{MaxMemory: 64 << 10}, "")
	f.redis.SetError("ERR away")
	var w *httptest.ResponseRecorder
	taken := 0
	for ; taken < 200; taken++ {
		if w = f.post(newKeys(taken)); w.Code != http.StatusNoContent {
			break
		}
	}
	requireRefusal(t, w, http.StatusServiceUnavailable, "MaxMemory is full")
	require.Equal(t, "1", w.Header().Get("Retry-After"))
	require.Positive(t, taken)

	f.redis.SetError("")
	f.flush()
	require.EqualValues(t, taken*50, decoded[countBody](t, f.get("/v1/count?all=true&window=1m"), http.StatusOK).Count)
}
