package server

import (
	"cmp"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

// days are the dates that the dashboard offers, in the viewer's zone. They are
// written as 2027-03-14, so they compare as text.
type days struct {
	Zone   string `json:"zone"`
	Oldest string `json:"oldest"` // the first whose midnight is inside Retention
	Today  string `json:"today"`

	// The chosen ones, both included. They are empty for a sliding window.
	First string `json:"first,omitempty"`
	Last  string `json:"last,omitempty"`
}

// daysOf returns no days for a counter that keeps less than one. It takes UTC in
// place of a zone that it does not know, or whose midnight would split a slot.
func daysOf(c *aggregator.Counter, name string) days {
	info, now := c.Info(), c.Now()
	if info.Retention < day {
		return days{}
	}
	oldest := now.Add(-info.Retention)
	zone, err := window.Zone(name)
	if err != nil || name == "" || splitsSlots(now.In(zone), info) || splitsSlots(oldest.In(zone), info) {
		name, zone = "UTC", time.UTC
	}
	today := now.In(zone).Format(time.DateOnly)
	return days{Zone: name, Today: today, Oldest: min(today, addDays(oldest.In(zone).Format(time.DateOnly), 1))}
}

func splitsSlots(t time.Time, info aggregator.Info) bool {
	_, offset := t.Zone()
	return time.Duration(offset)*time.Second%info.Resolution != 0
}

// choose takes today for a last day that is empty.
func (d *days) choose(first, last string) (period, error) {
	if d.Today == "" {
		return period{}, badInput("first and last need a counter that keeps at least a day")
	}
	d.First, d.Last = first, cmp.Or(last, d.Today)
	if addDays(d.First, 0) == "" || addDays(d.Last, 0) == "" || d.First < d.Oldest || d.Last < d.First || d.Today < d.Last {
		return period{}, badInput("first and last are dates in order, from %s to %s", d.Oldest, d.Today)
	}
	return period{from: d.First, to: addDays(d.Last, 1), zone: d.Zone}, nil
}

// chooseLast takes so many days, of which today is the last.
func (d *days) chooseLast(n int) (period, error) {
	return d.choose(max(d.Oldest, addDays(d.Today, 1-n)), d.Today)
}

// addDays returns "" for a text that is no date.
func addDays(date string, n int) string {
	t, err := time.Parse(time.DateOnly, date)
	if err != nil {
		return ""
	}
	return t.AddDate(0, 0, n).Format(time.DateOnly)
}
