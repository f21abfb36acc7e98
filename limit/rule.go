package limit

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/node"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/limit/internal/calendar"
	"github.com/hitring/hitring/limit/internal/window"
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

func (p Period) valid() bool { return p >= Hour && p <= Month }

// String returns "hour", "day", "week" or "month".
func (p Period) String() string {
	if !p.valid() {
		return fmt.Sprintf("Period(%d)", int(p))
	}
	return [...]string{Hour: "hour", Day: "day", Week: "week", Month: "month"}[p]
}

// length returns the Window, or about the longest period.
func (r Rule) length() time.Duration { return cmp.Or(r.Window, calendar.Unit(r.Per).Longest()) }

// compile returns an error that can follow the rule's name.
func (r Rule) compile(n *node.Node) (c window.Rule, err error) {
	switch {
	case r.Max < 0 || r.Max > ring.MaxAdd:
		return c, fmt.Errorf(".Max: %w: it is %d, and must be from 0 to 2^40", aggregator.ErrInvalid, r.Max)
	case r.Per != 0 && r.Window != 0:
		return c, fmt.Errorf(": %w: it has both a Window and a Per; use two rules", aggregator.ErrInvalid)
	case r.Per.valid():
		c, err = window.Periodic(r.Max, calendar.New(calendar.Unit(r.Per), cmp.Or(r.In, time.UTC), r.Start), n.Buffer().Clock(), n.Layout())
	case r.Per != 0:
		err = fmt.Errorf("%w: Per is %v, and must be Hour, Day, Week or Month", aggregator.ErrInvalid, r.Per)
	case r.In != nil || !r.Start.IsZero():
		err = fmt.Errorf("%w: In and Start need a Per, such as limit.Month", aggregator.ErrInvalid)
	default:
		var w level.Window
		w, err = n.Window(r.Window)
		if c = window.Sliding(r.Max, w); err != nil && r.Window > 0 {
			err = fmt.Errorf("%w; change the Window, or the Counter's Retention or Resolution", err)
		}
	}
	if err != nil {
		return c, fmt.Errorf(": %w", err)
	}
	return c, nil
}
