package limit

import (
	"fmt"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/node"
	"github.com/hitring/hitring/internal/ring"
)

// Rule allows a key at most Max hits in any sliding Window, or in each period of
// the calendar. It has a Window or a Per, and not both.
type Rule struct {
	// Max is from 0, which refuses everything, to 2^40.
	Max int64

	// Window is one that the Counter's Count takes. It slides in at least 60 steps.
	Window time.Duration

	// Per is the period, in the zone In. The default zone is UTC, and weeks begin on Monday.
	Per Period
	In  *time.Location

	// Start, if set, is a time at which some period begins, such as a billing date.
	// A month that begins on the 31st begins on a shorter month's last day.
	Start time.Time
}

// rule is a Rule in ticks, the sixtieths of a slot.
type rule struct {
	Rule
	window   level.Window // of a sliding rule
	step     int64        // in which it slides
	steps    int64
	lag      int64      // by which its steps come late
	calendar *periodsOf // of the other kind
}

func compile(n *node.Node, r Rule) (c rule, err error) {
	c.Rule = r
	switch {
	case r.Max < 0 || r.Max > ring.MaxAdd:
		return c, fmt.Errorf(".Max: %w: it is %d, and must be from 0 to 2^40", aggregator.ErrInvalid, r.Max)
	case r.Per != 0 && r.Window != 0:
		return c, fmt.Errorf(": %w: it has both a Window and a Per; use two rules", aggregator.ErrInvalid)
	case r.Per != 0:
		c.calendar, err = newCalendar(n, r)
	case r.In != nil || !r.Start.IsZero():
		return c, fmt.Errorf(": %w: In and Start need a Per, such as limit.Month", aggregator.ErrInvalid)
	default:
		c.window, err = n.Window(r.Window)
		c.step, c.steps = c.window.Width*clock.Ticks, c.window.Steps
		if c.steps < clock.Ticks {
			c.step, c.steps = 1, c.steps*clock.Ticks
		}
		if err != nil && r.Window > 0 {
			err = fmt.Errorf("%w; change the Window, or the Counter's Retention or Resolution", err)
		}
	}
	if err != nil {
		return c, fmt.Errorf(": %w", err)
	}
	return c, nil
}

// short reports whether the rule slides in ticks, and so needs the fine level.
func (r *rule) short() bool { return r.step == 1 }

// lengthen keeps each hit for a whole Window from the end of its step, and so many ticks more.
func (r *rule) lengthen(ticks int64) { r.steps, r.lag = r.steps+1, ticks }

// stepOf spares the usual steps a division by a variable.
func (r *rule) stepOf(tick int64) int64 {
	switch r.step {
	case 1:
		return tick
	case clock.Ticks:
		return clock.SlotOfTick(tick)
	}
	return clock.FloorDiv(tick, r.step)
}

// first returns the first tick of the window or period that the tick now is in.
func (r *rule) first(now int64) int64 {
	if r.calendar != nil {
		return r.calendar.at(now).first
	}
	return (r.stepOf(now-r.lag) - r.steps + 1) * r.step
}

// leaves returns the tick from which a hit that counts now no longer does.
func (r *rule) leaves(hit, now int64) int64 {
	if r.calendar != nil {
		return r.calendar.at(now).end
	}
	return (r.stepOf(hit)+r.steps)*r.step + r.lag
}

// reach names what a rule has to read, whatever its Max.
func (r *rule) reach() string {
	if r.calendar != nil {
		return fmt.Sprint(r.Per, r.calendar.start.Format(time.RFC3339), r.calendar.start.Location())
	}
	return fmt.Sprint(r.steps, "x", r.step, "+", r.lag)
}
