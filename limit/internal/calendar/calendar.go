// Package calendar finds the hours, days, weeks and months of a time zone.
package calendar

import (
	"fmt"
	"time"
)

// Unit is the kind of period.
type Unit int

// The units.
const (
	Hour Unit = iota + 1
	Day
	Week
	Month
)

// Longest returns the most that a period lasts while the clocks do not change.
func (u Unit) Longest() time.Duration {
	return [...]time.Duration{Hour: 1, Day: 24, Week: 7 * 24, Month: 31 * 24}[u] * time.Hour
}

// Calendar cuts all time into periods, with no gap and no overlap.
type Calendar struct {
	per   Unit
	start time.Time // of some period, in the zone
}

// New returns the periods in a zone of which one begins at start. With a zero
// start they begin at the full hour, at midnight, on Monday or on the first.
func New(per Unit, zone *time.Location, start time.Time) Calendar {
	if start.IsZero() {
		start = time.Date(2024, time.January, 1, 0, 0, 0, 0, zone) // a Monday
	}
	return Calendar{per, start.In(zone)}
}

// String is equal only for calendars with the same periods.
func (c Calendar) String() string {
	return fmt.Sprint(c.per, " ", c.start.Format(time.RFC3339Nano), " ", c.start.Location())
}

// Survey returns the edges of the periods around each change of the clocks in the
// year from now, and how long a period can last.
func (c Calendar) Survey(now time.Time) (edges []time.Time, longest time.Duration) {
	longest = c.per.Longest()
	for t, until := now.In(c.start.Location()), now.AddDate(1, 0, 0); t.Before(until); {
		from, to := c.Bounds(t)
		longest, edges = max(longest, to.Sub(from)), append(edges, from, to)
		switch _, change := t.ZoneBounds(); {
		case change.IsZero():
			return edges, longest
		case change.After(t):
			t = change
		default: // as on the last day of a leap year, beyond the zone's table of changes
			t = t.Add(24 * time.Hour)
		}
	}
	return edges, longest
}

// Bounds returns the start of the period that t is in, and of the next.
func (c Calendar) Bounds(t time.Time) (from, to time.Time) {
	t = t.In(c.start.Location())
	if c.per == Hour {
		return c.hour(t)
	}
	n := int((t.Unix() - c.start.Unix()) / int64(c.per.Longest()/time.Second))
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

// hour cuts an hour short where the clocks change by a part of one.
func (c Calendar) hour(t time.Time) (from, to time.Time) {
	into := intoHour(c.start)
	from = t.Add(-(intoHour(t) - into + time.Hour) % time.Hour)
	to = from.Add(time.Hour)
	zoneBegan, zoneEnds := t.ZoneBounds()
	if intoHour(from) != into {
		from = zoneBegan
	}
	if intoHour(to) != into {
		to = zoneEnds
	}
	return from, to
}

func intoHour(t time.Time) time.Duration {
	return time.Duration(t.Minute())*time.Minute + time.Duration(t.Second())*time.Second + time.Duration(t.Nanosecond())
}

// nth returns when the period begins that comes n after the one at start.
func (c Calendar) nth(n int) time.Time {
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
