// Package window is the arithmetic of rules: which ticks a rule counts, when a hit
// leaves it, and which slots of which levels have to be read for a set of rules.
// A tick is a sixtieth of a slot. The package holds no hits and does no I/O.
package window

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/limit/internal/calendar"
)

// Rule allows Max hits in a window that slides, or in each period of a calendar.
type Rule struct {
	Max int64

	level   level.Level // whose slots a sliding rule's steps are
	step    int64
	steps   int64
	lag     int64    // by which its steps come late
	periods *periods // of the other kind
}

type periods struct {
	calendar.Calendar
	clock   *clock.Clock
	current atomic.Pointer[period]
}

// period is the ticks from first up to end.
type period struct{ first, end int64 }

// Sliding returns a rule whose window slides in at least 60 steps.
func Sliding(most int64, w level.Window) Rule {
	if w.Steps < clock.Ticks {
		return Rule{Max: most, step: 1, steps: w.Steps * clock.Ticks}
	}
	return Rule{Max: most, level: w.Level, step: w.Width * clock.Ticks, steps: w.Steps}
}

// Periodic returns a rule for a calendar, or an ErrWindow unless the layout keeps
// every period whole, with its edges.
func Periodic(most int64, cal calendar.Calendar, c *clock.Clock, y *level.Layout) (Rule, error) {
	now, _ := c.Read()
	edges, longest := cal.Survey(time.Unix(0, now))
	if longest > y.Retention() {
		return Rule{}, fmt.Errorf("%w: the period lasts up to %v; give the Counter at least that Retention, not %v", errs.ErrWindow, longest, y.Retention())
	}
	step := y.Step(y.Finest(-int64(longest/y.Step(level.Base)), 0))
	for _, edge := range edges {
		if edge.Nanosecond() != 0 || edge.Unix()%int64(step/time.Second) != 0 {
			return Rule{}, fmt.Errorf("%w: a period begins at %s, and the Counter keeps that far back in steps of %v; truncate Start to such a step, or use a finer Resolution",
				errs.ErrWindow, edge.Format(time.RFC3339Nano), step)
		}
	}
	return Rule{Max: most, periods: &periods{Calendar: cal, clock: c}}, nil
}

func (c *periods) at(tick int64) *period {
	p := c.current.Load()
	if p == nil || tick < p.first || tick >= p.end {
		from, to := c.Bounds(c.clock.TickStart(tick))
		p = &period{c.clock.TickOf(from.UnixNano()), c.clock.TickOf(to.UnixNano())}
		c.current.Store(p)
	}
	return p
}

// short reports whether the rule slides in ticks, and so needs the fine level.
func (r *Rule) short() bool { return r.step == 1 }

// Lengthen keeps each hit for a whole Window from the end of its step, and so many ticks more.
func (r *Rule) Lengthen(ticks int64) { r.steps, r.lag = r.steps+1, ticks }

// stepOf spares the usual steps a division by a variable.
func (r *Rule) stepOf(tick int64) int64 {
	switch r.step {
	case 1:
		return tick
	case clock.Ticks:
		return clock.SlotOfTick(tick)
	}
	return clock.FloorDiv(tick, r.step)
}

// First returns the first tick of the window or period that the tick now is in.
func (r *Rule) First(now int64) int64 {
	if r.periods != nil {
		return r.periods.at(now).first
	}
	return (r.stepOf(now-r.lag) - r.steps + 1) * r.step
}

// Leaves returns the tick from which a hit that counts now no longer does.
func (r *Rule) Leaves(hit, now int64) int64 {
	if r.periods != nil {
		return r.periods.at(now).end
	}
	return (r.stepOf(hit)+r.steps)*r.step + r.lag
}

// reach names what a rule has to read, whatever its Max.
func (r *Rule) reach() string {
	if r.periods != nil {
		return r.periods.String()
	}
	return fmt.Sprint(r.steps, "x", r.step, "+", r.lag)
}
