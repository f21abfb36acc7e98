package scan

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
)

func slots(from, to int) slotSet { return 1<<(to+1) - 1<<from }

func TestSpansOfOneBucketMakeOnePiece(t *testing.T) {
	assert.Equal(t, []piece{
		{place: place{level.Base, 0}, slots: slots(58, 59)},
		{place: place{level.Base, 1}, slots: slots(0, 1) | slots(59, 59)},
		{place: place{level.Minute, 1}, slots: slots(0, 59)},
	}, piecesOf(Query{Cover: level.Cover{Spans: []level.Span{
		{Level: level.Base, First: 58, Last: 61}, {Level: level.Minute, First: 60, Last: 119}, {Level: level.Base, First: 119, Last: 119},
	}}}))
}

func TestWitnessesCoverTheirPieceAndAreSeldomWritten(t *testing.T) {
	const day = 86_400
	for _, resolution := range []time.Duration{time.Second, time.Minute, time.Hour} {
		y := level.For(resolution, level.MaxRetention)
		witnessed := 0
		for second := int64(20_000 * day); second < 20_070*day; second += 100_003 {
			cover := level.Cover{Layout: y, Now: second / y.Resolution}
			cover.Add((second/day-90)*day/y.Resolution, cover.Now, level.Day)
			for _, p := range piecesOf(Query{Cover: cover, Name: "repeated"}) {
				if p.level == level.Base || p.place != placeOf(y, p.level, cover.Now) {
					require.Empty(t, p.witnesses)
					continue
				}
				witnessed++
				require.LessOrEqual(t, len(p.witnesses), 96+15+60)
				for _, w := range p.witnesses {
					require.True(t, w.level == level.Base || w != placeOf(y, w.level, cover.Now))
				}
				for offset := range level.BucketSlots {
					first := (p.index*level.BucketSlots + int64(offset)) * y.Width(p.level)
					for _, slot := range []int64{first, first + y.Width(p.level) - 1} {
						require.True(t, !p.slots.has(offset) || slices.ContainsFunc(p.witnesses, func(w place) bool {
							return w == placeOf(y, w.level, slot) && y.Holds(w.level, slot, cover.Now)
						}))
					}
				}
			}
		}
		assert.Equal(t, y.Tier() > 0, witnessed > 0, "%v", resolution)
	}
}

func TestAColumnIsReusedOnlyIfItsSumsCanBeRight(t *testing.T) {
	const packed = "C1E20G300" // in slots 2, 4 and 6
	read, then := stamp{bucket: 1, witnessed: 7}, time.Now()
	for name, in := range map[string]struct {
		isEdge bool
		slots  slotSet
		stamp  stamp
		later  time.Duration
		want   int64 // 0 if it must be read again
	}{
		"unchanged":                  {slots: slots(1, 4), stamp: read, later: time.Hour, want: 21},
		"written":                    {slots: slots(1, 4), stamp: stamp{bucket: 2, witnessed: 8}},
		"written in other slots":     {slots: slots(1, 4), stamp: stamp{bucket: 2, witnessed: 7}, want: 21},
		"only witnessed, for long":   {slots: slots(1, 4), stamp: stamp{bucket: 2, witnessed: 7}, later: witnessTrust},
		"slid over empty slots":      {slots: slots(2, 5), stamp: read, want: 21},
		"slid onto hits":             {isEdge: true, slots: slots(2, 6), stamp: read},
		"slid off hits":              {slots: slots(3, 5), stamp: read},
		"slid off hits, at the edge": {isEdge: true, slots: slots(3, 5), stamp: read, want: 20},
	} {
		c := column{stamp: read, confirmed: then, slots: slots(1, 4), isEdge: in.isEdge}
		sum, err := c.sum(packed)
		require.NoError(t, err)
		c.add(1, sum, packed)
		if assert.Equal(t, in.want != 0, c.reuse(&piece{slots: in.slots}, in.stamp, then.Add(in.later)), name) && in.want != 0 {
			assert.Equal(t, []int64{in.want}, c.sums, name)
		}
	}
}

func (t *table) addColumn(index int64, keys ...string) *column {
	c := new(column)
	for _, key := range keys {
		c.add(t.row(key), 1, "")
	}
	if t.columns == nil {
		t.columns = make(map[place]*column)
	}
	t.columns[place{index: index}] = c
	return c
}

func TestAKeyThatAScanRepeatsCountsOnce(t *testing.T) {
	tab := newTable(0)
	assert.True(t, tab.addColumn(0, "a", "b", "a", "a").dropRepeats(len(tab.keys)))
	assert.False(t, tab.addColumn(1, "a").dropRepeats(len(tab.keys)))
	tab.addUp()
	assert.Equal(t, []Entry{{"a", 2}, {"b", 1}}, slices.Collect(tab.entries(1)))
}

func TestATableForgetsKeysThatHaveLeftTheWindow(t *testing.T) {
	tab := newTable(0)
	for i := range int64(1000) {
		key := strconv.FormatInt(i, 10)
		tab.addColumn(i%2, "steady", key)
		tab.addUp()
		require.Contains(t, slices.Collect(tab.entries(1)), Entry{key, 1})
		require.Less(t, len(tab.keys), 10)
	}
	assert.ElementsMatch(t, []Entry{{"steady", 2}, {"998", 1}, {"999", 1}}, slices.Collect(tab.entries(1)))
}

func TestLargeShardsWaitForTheFirst(t *testing.T) {
	open := make([]*filling, 3)
	for i := range open {
		open[i] = &filling{scans: []*bucketScan{{column: new(column)}}}
	}
	assert.Len(t, nextScans(open), 3)
	open[2].scans[0].column.rows = make([]uint32, aheadCells+1)
	assert.Equal(t, open[0].scans, nextScans(open))
}

func newBuffer() *buffer.Buffer {
	b := new(buffer.Buffer)
	b.Init(buffer.Config{Clock: clock.Manual(time.Now, time.Second), Layout: level.For(time.Second, time.Hour), MaxMemory: 1 << 20})
	return b
}

func TestWhatIsKeptLastsUntilItIsLongUnused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, q, tab := newBuffer(), Query{Name: "1h", Prefix: "a"}, newTable(3)
		k := newKeeper(b, nil)
		tab.addColumn(0, "a")
		k.put(q, tab)
		time.Sleep(keepFor - time.Second)
		assert.NotSame(t, tab, k.take(Query{Name: "1h"}, 3))
		assert.Same(t, tab, k.take(q, 3))
		assert.NotSame(t, tab, k.take(q, 3), "it is the first caller's")
		k.put(q, tab)
		assert.Greater(t, b.Totals(false).Memory, int64(tableBytes))
		time.Sleep(2 * keepFor)
		assert.Zero(t, b.Totals(false).Memory)
	})
}

func TestWatchReportsAnOutageOnceAndKeepsTrying(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		closed, looks := make(chan struct{}), 0
		time.AfterFunc(10*watchInterval-time.Millisecond, func() { close(closed) })
		away := errs.Unavailable(errors.New("connection refused"))
		var yielded []error
		for _, err := range New(Config{Buffer: newBuffer(), Closed: closed}).Watch(t.Context(), func(ctx context.Context) (Query, error) {
			if ctx.Err() == nil {
				looks++
			}
			return Query{}, away
		}, 1) {
			yielded = append(yielded, err)
		}
		assert.Equal(t, []error{away, errs.ErrClosed}, yielded)
		assert.Equal(t, 10, looks)
	})
}
