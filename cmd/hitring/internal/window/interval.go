package window

import (
	"fmt"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Interval is the step of a series, by a zone's clocks and calendar. So a day runs
// from midnight to midnight, even if that takes 23 or 25 hours.
type Interval struct {
	length time.Duration // zero for a month
}

// The steps that have names. A week begins on Monday.
var (
	Hour  = Interval{time.Hour}
	Day   = Interval{day}
	Week  = Interval{7 * day}
	Month = Interval{}
)

// ParseInterval reads hour, day, week, month, or a length of whole seconds as Parse does.
func ParseInterval(text string) (Interval, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	switch strings.TrimSpace(strings.TrimPrefix(word, "1")) {
	case "month", "monthly", "mo":
		return Month, nil
	case "week", "weekly":
		return Week, nil
	case "day", "daily":
		return Day, nil
	case "hour", "hourly":
		return Hour, nil
	case "minute":
		return Interval{time.Minute}, nil
	case "second":
		return Interval{time.Second}, nil
	}
	length, err := Parse(text)
	switch {
	case err != nil:
		return Interval{}, fmt.Errorf("%w; a step may also be hour, day, week or month", err)
	case length%time.Second != 0:
		return Interval{}, fmt.Errorf("a step of %s is not a whole number of seconds", length)
	}
	return Interval{length}, nil
}

// Length returns how long the interval usually is: 30 days for a month.
func (i Interval) Length() time.Duration {
	if i == Month {
		return 30 * day
	}
	return i.length
}

// String returns text that ParseInterval reads back.
func (i Interval) String() string {
	if i == Month {
		return "month"
	}
	return Format(i.length)
}

// nextOnWall returns the first edge after a reading of a clock that never changes.
func (i Interval) nextOnWall(wall time.Time) time.Time {
	if i == Month {
		return time.Date(wall.Year(), wall.Month()+1, 1, 0, 0, 0, 0, time.UTC)
	}
	return wall.Truncate(i.length).Add(i.length) // counted from the zero Time, a Monday's midnight
}

// after returns the first edge after t, in t's zone.
func (i Interval) after(t time.Time) time.Time {
	for {
		wall := wallClock(t)
		next := i.nextOnWall(wall)
		edge := t.Add(next.Sub(wall))
		_, change := t.ZoneBounds()
		if !change.After(t) || edge.Before(change) {
			return edge
		}
		// An hour that the clocks show twice is two steps, but a day is never split.
		wall = wallClock(change)
		if !wall.Before(next) || (i.Length() <= time.Hour && wall.Truncate(i.length).Equal(wall)) {
			return change
		}
		t = change
	}
}

// Start returns when the step that holds t begins, in t's zone.
func (i Interval) Start(t time.Time) time.Time {
	start := t.Add(-2*i.Length() - time.Second)
	for next := i.after(start); !next.After(t); next = i.after(next) {
		start = next
	}
	return start
}

func (i Interval) begins(t time.Time) bool { return i.after(t.Add(-time.Second)).Equal(t) }
