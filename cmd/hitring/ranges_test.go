package main

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

// usageBench has hits on either side of the midnight that ends February in Kolkata,
// and its clock is 40 days later.
func usageBench(t *testing.T) *bench {
	b := newBench(t)
	midnight := time.Date(2027, 2, 28, 18, 30, 0, 0, time.UTC)
	b.SetTime(midnight.Add(40*24*time.Hour + time.Hour))
	c := b.counter(aggregator.Config{Name: "api", Retention: 400 * 24 * time.Hour})
	require.NoError(t, c.AddAll([]aggregator.Hit{
		{Key: "t1:a", N: 1, Time: midnight.Add(-time.Second)},
		{Key: "t1:a", N: 2, Time: midnight},
		{Key: "t1:b", N: 4, Time: midnight},
		{Key: "t2:a", N: 8, Time: midnight},
		{Key: "=t*", N: 16},
	}))
	require.NoError(t, c.Close(t.Context()))
	return b
}

func (b *bench) line(line string) string {
	b.t.Helper()
	return b.ok(strings.Fields(line)...)
}

func TestCountOfARange(t *testing.T) {
	b := usageBench(t)
	for flags, want := range map[string]string{
		"t1:a --from 2027-02 --to 2027-03 --zone Asia/Kolkata": "1",
		"t1:a --from 2027-02 --to 2027-03":                     "3",
		"t1:a --from 2027-03 --zone +05:30":                    "2",
		"--from 2027-03-01T00:00:00+05:30":                     "30",
		"--from today":                                         "16",
		"--from 400d":                                          "31",
		"--match t1: --window 60d":                             "7",
		"--match t* --window 60d":                              "0",
	} {
		assert.Equal(t, want+"\n", b.line("count "+flags), flags)
	}
	assert.JSONEq(t, `{"name":"api","match":"t","from":"2027-02-01T00:00:00+05:30","to":"2027-03-01T00:00:00+05:30","count":1}`,
		b.line("count --match t --from 2027-02 --to 2027-03 --zone Asia/Kolkata --json"))
	assert.Contains(t, b.fails(exitUsage, "count", "--from", "2027-03-01 09:31"), "15m")
}

func TestSeriesByTheCalendar(t *testing.T) {
	b := usageBench(t)
	assert.Equal(t, `TIME                       HITS
2027-02-28T00:00:00+05:30     1
2027-03-01T00:00:00+05:30     2
2027-03-02T00:00:00+05:30     0  partial
`, b.line("series t1:a --from 2027-02-28 --to 2027-03-02T12:00 --step day --zone Asia/Kolkata"))
	months := decode[struct {
		Monthly bool
		Points  []point
	}](t, b.line("series --from 2027-02 --step month --zone Asia/Kolkata --json"))
	assert.True(t, months.Monthly)
	require.Len(t, months.Points, 3)
	for i, want := range []point{{Count: 1}, {Count: 14}, {Count: 16, Partial: true}} {
		assert.Equal(t, want, point{Count: months.Points[i].Count, Partial: months.Points[i].Partial})
	}
	assert.Contains(t, b.line("series --window 400d --chart"), "31 in the last 400d, at most 16 per week")
	assert.Contains(t, b.line("series --from 2027-02-28 --to 2027-03-01 --chart"), "15 from 2027-02-28 00:00:00 to 2027-03-01 00:00:00")
}

func TestTopOfARangeAndAPrefix(t *testing.T) {
	assert.Equal(t, "HITS  SHARE  KEY\n   4  28.6%  t1:b\n   2  14.3%  t1:a\n",
		usageBench(t).line("top --match t1: --from 2027-03 --to 2027-04 --zone Asia/Kolkata"))
}

func TestExport(t *testing.T) {
	b := usageBench(t)
	lines := slices.Collect(strings.Lines(b.line("export")))
	assert.Equal(t, "key,count,key_base64\n", lines[0])
	assert.ElementsMatch(t, []string{`"t1:a",3,` + "\n", `"t1:b",4,` + "\n", `"t2:a",8,` + "\n", `"'=t*",16,` + "\n"}, lines[1:])
	assert.JSONEq(t, `{"key":"t1:a","count":1}`, b.line("export --json --match t1 --from 2027-02 --to 2027-03 --zone Asia/Kolkata"))
	assert.Equal(t, "key,count,key_base64\n", b.line("export --match nobody"))
}

func TestAllOfRetentionIsReadThoughTheClockTicks(t *testing.T) {
	b := newBench(t)
	var now atomic.Int64
	now.Store(time.Now().Unix())
	c := b.counter(aggregator.Config{Name: "api", TestClock: func() time.Time { return time.Unix(now.Load(), 0) }})
	tick := sync.OnceFunc(func() { now.Add(1) })
	assert.NoError(t, rangeFlags{}.over(c, time.Hour, func(r window.Range) error {
		tick()
		_, err := r.Count(t.Context(), c, nil)
		return err
	}))
}

func TestResetAll(t *testing.T) {
	b := usageBench(t)
	_, stderr := b.start(strings.NewReader("y\n"), "reset", "--all").exits(exitUsage)
	assert.Contains(t, stderr, "no terminal")
	assert.Equal(t, "Reset 2 keys beginning with \"t1:\" in api, with 7 hits.\n", b.line("reset --all --match t1: --yes"))
	assert.Equal(t, "24\n", b.line("count --window 400d"))
	assert.JSONEq(t, `{"name":"api","keys":2,"had":24}`, b.line("reset --all -y --json"))
	assert.Equal(t, "0\n", b.line("count --window 400d"))
}

func TestOnlyYesConfirms(t *testing.T) {
	for answer, yes := range map[string]bool{"y\n": true, "YES \r\n": true, "\n": false, "": false, "no\n": false, "yesterday\n": false} {
		a := app{stdin: strings.NewReader(answer), stderr: io.Discard}
		assert.Equal(t, yes, a.confirm(t.Context(), "Sure?") == nil, "%q", answer)
	}
	silent, w := io.Pipe()
	defer w.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	assert.ErrorIs(t, (&app{stdin: silent, stderr: io.Discard}).confirm(ctx, "Sure?"), context.Canceled)
}

func TestWatchNamesEachKeyOnceThroughAnOutage(t *testing.T) {
	b := newBench(t)
	b.ok("hit", "in:\x1b", "in:\x1b", "in:b", "out", "out")
	watch := b.start(nil, "watch", "--at-least=2", "--match=in:", "--window=1h")
	watch.await(&watch.stdout, "\t2\t\"in:\\x1b\"\n")
	b.SetError("LOADING Redis is loading the dataset in memory")
	watch.await(&watch.stderr, "still watching")
	b.SetError("")
	b.ok("hit", "in:b")
	watch.await(&watch.stdout, "\t2\tin:b\n")
	watch.interrupt()
	stdout, _ := watch.exits(exitOK)
	assert.Equal(t, 2, strings.Count(stdout, "\n"), stdout)
}

func TestPrefixKeepsCountersApart(t *testing.T) {
	b := newBench(t)
	b.line("hit a a --prefix shop:")
	for _, key := range b.Keys() {
		assert.True(t, strings.HasPrefix(key, "shop:"), key)
	}
	assert.Equal(t, "2\n", b.line("count a -w 1h --prefix shop:"))
	assert.Contains(t, b.line("list --prefix shop:"), "default")
	assert.NotContains(t, b.line("list"), "default")
	b.fails(exitNotFound, "count", "a", "--name", "default")
}
