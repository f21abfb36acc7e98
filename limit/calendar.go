package limit

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/node"
)

// Period is a unit of the calendar. Where clocks change for the summer, a Day can
// have 23 or 25 hours.
type Period int

// The periods of a Rule.
const (
	Hour Period = iota + 1
	Day
	Week
	Month
)

var periods = [...]struct {
	name    string
	longest time.Duration // while the clocks do not change
}{Hour: {"hour", time.Hour}, Day: {"day", 24 * time.Hour}, Week: {"week", 7 * 24 * time.Hour}, Month: {"month", 31 * 24 * time.Hour}}

func (p Period) valid() bool { return p >= Hour && p <= Month }

// String returns "hour", "day", "week" or "month".
func (p Period) String() string {
	if !p.valid() {
		return fmt.Sprintf("Period(%d)", int(p))
	}
	return periods[p].name
}

// calendar finds the periods of one rule.
type periodsOf struct {
	per     Period
	start   time.Time // of some period, in the rule's zone
	clock   *clock.Clock
	current atomic.Pointer[period]
}

// period is the ticks from first up to end.
type period struct{ first, end int64 }

// newCalendar checks that the counter keeps every period whole, with its edges.
func newCalendar(n *node.Node, r Rule) (*periodsOf, error) {
	if !r.Per.valid() {
		return nil, fmt.Errorf("%w: Per is %v, and must be Hour, Day, Week or Month", aggregator.ErrInvalid, r.Per)
	}
	zone := cmp.Or(r.In, time.UTC)
	c := &periodsOf{per: r.Per, start: r.Start.In(zone), clock: n.Buffer().Clock()}
	if r.Start.IsZero() {
		c.start = time.Date(2024, time.January, 1, 0, 0, 0, 0, zone) // a Monday
	}
	// The zone's offsets show in the periods around the changes of the coming year.
	longest, edges := periods[r.Per].longest, []time.Time{}
	for t, until := n.Now().In(zone), n.Now().AddDate(1, 0, 0); !t.IsZero() && t.Before(until); _, t = t.ZoneBounds() {
		from, to := c.bounds(t)
		longest, edges = max(longest, to.Sub(from)), append(edges, from, to)
	}
	y := n.Layout()
	if longest > y.Retention() {
		return nil, fmt.Errorf("%w: a calendar %v in %v lasts up to %v; give the Counter at least that Retention, not %v",
			aggregator.ErrWindow, r.Per, zone, longest, y.Retention())
	}
	step := y.Step(y.Finest(-int64(longest/y.Step(level.Base)), 0))
	for _, edge := range edges {
		if edge.Nanosecond() != 0 || edge.Unix()%int64(step/time.Second) != 0 {
			return nil, fmt.Errorf("%w: a period begins at %s, and the Counter keeps that far back in steps of %v; truncate Start to such a step, or use a finer Resolution",
				aggregator.ErrWindow, edge.Format(time.RFC3339Nano), step)
		}
	}
	return c, nil
}

func (c *periodsOf) at(tick int64) *period {
	p := c.current.Load()
	if p == nil || tick < p.first || tick >= p.end {
		from, to := c.bounds(c.clock.TickStart(tick))
		p = &period{c.clock.TickOf(from.UnixNano()), c.clock.TickOf(to.UnixNano())}
		c.current.Store(p)
	}
	return p
}

// bounds returns the start of the period that t is in, and of the next.
func (c *periodsOf) bounds(t time.Time) (from, to time.Time) {
	t = t.In(c.start.Location())
	if c.per == Hour {
		from = t.Add(-(intoHour(t) - intoHour(c.start) + time.Hour) % time.Hour)
		return from, from.Add(time.Hour)
	}
	n := int((t.Unix() - c.start.Unix()) / int64(periods[c.per].longest/time.Second))
	if c.per == Month {
		n = 12*(t.Year()-c.start.Year()) + int(t.Month()-c.start.Month())
	}
	for c.nth(n).After(t) {
		n--
	}
	for !c.nth(n + 1).After(t) {
		n++
	}
	return c.nth(n), c.nth(n + 1)
}

func intoHour(t time.Time) time.Duration {
	return time.Duration(t.Minute())*time.Minute + time.Duration(t.Second())*time.Second + time.Duration(t.Nanosecond())
}

// nth returns when the period begins that comes n after the one at start.
func (c *periodsOf) nth(n int) time.Time {
	year, month, day := c.start.Date()
	switch c.per {
	case Month:
		month += time.Month(n)
		day = min(day, time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day())
	case Week:
		day += 7 * n
	default:
		day += n
	}
	hour, minute, second := c.start.Clock()
	t := time.Date(year, month, day, hour, minute, second, c.start.Nanosecond(), c.start.Location())
	_, offset := t.Zone()
	zoneBegan, zoneEnds := t.ZoneBounds()
	// A time of day that a change of the clocks skips is reached at that change.
	switch skipped := time.Date(year, month, day, hour, minute, second, 0, time.UTC).Unix() - (t.Unix() + int64(offset)); {
	case skipped > 0:
		return zoneEnds
	case skipped < 0:
		return zoneBegan
	}
	// One that it repeats counts the first time.
	if _, before := zoneBegan.Add(-1).Zone(); !zoneBegan.IsZero() && before > offset {
		if earlier := t.Add(-time.Duration(before-offset) * time.Second); earlier.Before(zoneBegan) {
			return earlier
		}
	}
	return t
}
