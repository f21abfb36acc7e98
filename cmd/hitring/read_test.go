package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

func TestCount(t *testing.T) {
	b := newBench(t)
	c := b.counter(aggregator.Config{Name: "api"})
	c.Hit("a")
	c.Hit("b")
	require.NoError(t, c.AddAt("a", 100, c.Now().Add(-10*time.Minute)))
	require.NoError(t, c.Close(t.Context()))

	assert.Equal(t, "1\n", b.ok("count", "a", "--window", "90s"))
	assert.Equal(t, "101\n", b.ok("count", "a", "-w", "1h"))
	assert.Equal(t, "102\n", b.ok("count", "-w", "1h"))
	assert.Equal(t, "0\n", b.ok("count", "never", "-w", "1h"))
	assert.JSONEq(t, `{"name":"api","key":"a","window_seconds":300,"count":1}`, b.ok("count", "a", "-w", "5m", "--json"))
	assert.Regexp(t, `^last settled second    [01]\nlast minute            1\nlast hour            101\n$`, b.ok("count", "a"))
}

func TestTheSettledSecondWaitsForTheSlowestServer(t *testing.T) {
	b := newBench(t)
	then := time.Now().Add(-100 * time.Second)
	slow := b.counter(aggregator.Config{Name: "api", FlushInterval: time.Hour, TestClock: func() time.Time { return then }})
	require.NoError(t, slow.AddAt("a", 7, then.Add(-time.Second)))
	require.NoError(t, slow.Flush(t.Context()))
	assert.Equal(t, "last settled second  7\nlast minute          0\nlast hour            7\n", b.ok("count", "a"))
}

func TestDefaultWindowsFitTheCounter(t *testing.T) {
	b := newBench(t)
	for flags, want := range map[string]string{
		"--retention 30s":                `^last settled second +\d\nlast 30s +1\n$`,
		"--retention 10m":                `^last settled second +\d\nlast minute +1\nlast 10m +1\n$`,
		"--resolution 1m":                `^last settled minute +\d\nlast minute +\d\nlast hour +1\n$`,
		"--resolution 1h":                `^last settled hour +-\nlast hour +\d\n$`,
		"--resolution 1h --retention 7d": `^last settled hour +\d\nlast hour +\d\n$`,
	} {
		b.FlushAll()
		b.ok(strings.Fields("hit a " + flags)...)
		assert.Regexp(t, want, b.ok("count", "a"), flags)
		assert.Contains(t, b.ok("series"), "TIME", flags)
		assert.Contains(t, b.ok("series", "--chart"), "all keys in default", flags)
		assert.Contains(t, b.ok("top"), "KEY", flags)
	}
}

func TestChoosingACounter(t *testing.T) {
	b := newBench(t)
	assert.Contains(t, b.fails(exitNotFound, "count", "a"), "holds none")
	assert.JSONEq(t, `{"counters":[]}`, b.ok("list", "--json"))

	b.ok("hit", "a", "--name", "web")
	assert.Equal(t, "1\n", b.ok("count", "a", "-w", "1h"))
	for _, line := range []string{"count a", "series", "top", "servers", "reset a"} {
		assert.Contains(t, b.fails(exitNotFound, strings.Fields(line+" --name wbe")...), `"wbe"; Redis holds web`)
	}

	b.ok("hit", "a", "--name", "api", "--resolution", "1m", "--retention", "7d")
	for _, line := range []string{"count a", "series", "top", "servers", "reset a", "serve", "hit a"} {
		assert.Contains(t, b.fails(exitUsage, strings.Fields(line)...), "--name: api, web")
	}
	assert.Equal(t, "NAME  RESOLUTION  RETENTION\napi   1m          7d\nweb   1s          1h\n", b.ok("list"))
}

func TestHitAndCountChooseTheSameCounter(t *testing.T) {
	b := newBench(t)
	b.ok("hit", "other", "--name", "a")
	b.ok("hit", "x")
	assert.Equal(t, "1\n", b.ok("count", "x", "-w", "1h"))
	assert.NotContains(t, b.ok("list"), "default")

	b.ok("hit", "x", "x", "--name", "default")
	b.ok("hit", "x")
	assert.Equal(t, "3\n", b.ok("count", "x", "-w", "1h"))
}

func TestSeries(t *testing.T) {
	b := newBench(t)
	c := b.counter(aggregator.Config{Name: "api"})
	minute := c.Now().Add(-3 * time.Minute).Truncate(time.Minute).UTC()
	require.NoError(t, c.AddAt("a", 40, minute))
	require.NoError(t, c.AddAt("b", 2, minute.Add(59*time.Second)))
	require.NoError(t, c.Close(t.Context()))

	table := b.ok("series", "a", "-w", "10m", "--step", "1m")
	assert.Contains(t, table, "\n"+minute.Format(time.RFC3339)+"    40\n")
	assert.True(t, strings.HasSuffix(table, "0  partial\n"), table)

	type series struct {
		Step   int `json:"step_seconds"`
		Points []point
	}
	all := decode[series](t, b.ok("series", "-w", "1h", "--json"))
	assert.Equal(t, 60, all.Step)
	assert.Contains(t, all.Points, point{Time: minute, Count: 42})

	chart := b.ok("series", "a", "-w", "1h", "--step", "1s", "--chart")
	assert.Regexp(t, `40 ?┤ +╭╮`, chart, "one point in 3,600 keeps its height")
	for line := range strings.Lines(chart) {
		assert.LessOrEqual(t, len([]rune(line)), 81, line)
	}
}

func TestAChartEndsOnNoFalseDrop(t *testing.T) {
	steady := []point{{Count: 9}, {Count: 9}, {Count: 3, Partial: true}, {Partial: true}}
	assert.Equal(t, steady[:2], withoutFalseDrop(steady))
	for _, whole := range [][]point{
		{{Count: 9}, {Count: 0}, {Partial: true}},
		{{Count: 0}, {Count: 2, Partial: true}},
		{{Count: 9, Partial: true}, {Partial: true}},
	} {
		assert.Equal(t, whole, withoutFalseDrop(whole))
	}
}

func TestTopKeepsKeysAsText(t *testing.T) {
	b := newBench(t)
	b.ok("hit", "/é", "/é", "/é", "/é", "/é", "\x1b[2J", "a\nb", "\xff")
	assert.Equal(t, `HITS/1h  SHARE  KEY
      5  62.5%  /é
      1  12.5%  "\x1b[2J"
      1  12.5%  "a\nb"
      1  12.5%  "\xff"
`, b.ok("top", "-w", "1h"))

	assert.Equal(t, "1\n", b.ok("count", "\xff", "-w", "1h"))
	assert.Equal(t, "0\n", b.ok("count", "\xfe", "-w", "1h"))

	top := decode[struct{ Top []topEntry }](t, b.ok("top", "-w", "1h", "--json")).Top
	assert.Equal(t, []topEntry{
		{subject{Key: "/é"}, 5}, {subject{Key: "\x1b[2J"}, 1}, {subject{Key: "a\nb"}, 1}, {subject{Key: "\uFFFD", Base64: "/w=="}, 1},
	}, top)
	assert.Equal(t, "HITS/1h  SHARE  KEY\n      5  62.5%  /é\n", b.ok("top", "-w", "1h", "-n", "1"))
}

func TestWatchOutlastsAnOutage(t *testing.T) {
	b := newBench(t)
	b.ok("hit", "a")
	watch := b.start(nil, "top", "--watch", "--every", "20ms", "-w", "5m")
	watch.await(&watch.stdout, "default: 1 hit in the last 5m")
	b.SetError("ERR away")
	watch.await(&watch.stdout, "no numbers")
	b.SetError("")
	b.ok("hit", "b")
	watch.await(&watch.stdout, "2 hits in the last 5m")
	watch.interrupt()
	stdout, _ := watch.exits(exitOK)
	assert.NotContains(t, stdout, "\x1b")
}

func TestServers(t *testing.T) {
	b := newBench(t)
	then := time.Now().Add(-2 * time.Minute)
	b.counter(aggregator.Config{Name: "api", FlushInterval: 10 * time.Second, TestClock: func() time.Time { return then }})
	b.ok("hit", "a", "--name", "api")
	assert.Regexp(t, `^HOST +STATE +LAG +FLUSH +RETENTION +ID\n\S+:\d+ +silent +2m\S* +10s +1h +\w{16}\n$`, b.ok("servers"))

	require.NoError(t, b.counter(aggregator.Config{Name: "api", FlushInterval: time.Hour}).Flush(t.Context()))
	assert.Regexp(t, `"live":true,[^}]*"flush_interval_seconds":3600,`, b.ok("servers", "--json"))
}

func TestReset(t *testing.T) {
	b := newBench(t)
	b.ok("hit", "a", "a", "b")
	assert.Equal(t, "Reset a in default. It had 2 hits.\n", b.ok("reset", "a"))
	assert.Equal(t, "0\n", b.ok("count", "a", "-w", "1h"))
	assert.Equal(t, "1\n", b.ok("count", "-w", "1h"))
	assert.JSONEq(t, `{"name":"default","key":"a","had":0}`, b.ok("reset", "a", "--json"))
	assert.JSONEq(t, `{"name":"default","servers":[]}`, b.ok("servers", "--json"))
}
