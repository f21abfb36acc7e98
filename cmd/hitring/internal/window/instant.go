package window

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hitring/hitring/aggregator"
)

var (
	unixForm      = pattern(`^@?(\d{10})$`)
	numberForm    = pattern(`^@?\d+$`)
	yearLastForm  = pattern(`^\d\d?[-/.]\d\d?[-/.]\d+`)
	yearFirstForm = pattern(`^(\d{4})[-/](\d\d?)(?:[-/](\d\d?))?(?:[t ](\d\d?:\d\d)(:\d\d(?:\.\d+)?)? ?(.*))?$`)
	agoForm       = pattern(`^(?:now ?- ?|-)?(\d.*?[a-zA-Z]) ?(?i:ago)?$`)
)

// Instant reads a time as people type it:
//
//	2027-03, 2027-03-14      the start of that month or day in zone
//	2027-03-14 09:30[:15]    that time in zone
//	2027-03-14T09:30:15Z     RFC 3339, with any offset
//	1805016615               Unix seconds
//	now, today, yesterday    by the counter's clock, in zone
//	2h ago, -2h, now-2h, 2h  where the counter's window of that length begins
//
// It does not guess: 03/04/2027 is an error, and so is a time of day that the
// zone's clocks skip or show twice.
func Instant(c *aggregator.Counter, text string, zone *time.Location) (time.Time, error) {
	return instant(c, text, c.Now().In(zone))
}

func instant(c *aggregator.Counter, text string, now time.Time) (time.Time, error) {
	text = tidy(text)
	lower, zone := strings.ToLower(text), now.Location()
	switch lower {
	case "now":
		return now, nil
	case "today":
		return startOfDay(wallClock(now), zone), nil
	case "yesterday":
		return startOfDay(wallClock(now).Add(-day), zone), nil
	}
	if m := unixForm().FindStringSubmatch(text); m != nil {
		seconds, err := strconv.ParseInt(m[1], 10, 64)
		return time.Unix(seconds, 0).In(zone), err
	}
	if m := yearFirstForm().FindStringSubmatch(lower); m != nil {
		return calendarTime(text, m[1:4], m[4], m[5], m[6], zone)
	}
	switch {
	case numberForm().MatchString(text):
		return time.Time{}, fmt.Errorf("%.40q is not Unix seconds, which have 10 digits: write a date as 2027-03-14, and a time ago as 90m", text)
	case yearLastForm().MatchString(text):
		return time.Time{}, fmt.Errorf("%.40q may have the day or the month first: write the year first, as in 2027-03-14", text)
	}
	if m := agoForm().FindStringSubmatch(text); m != nil {
		length, err := Parse(m[1])
		if err != nil {
			return time.Time{}, err
		}
		return windowStart(c, length, now)
	}
	return time.Time{}, errInstant(text)
}

func errInstant(text string) error {
	return fmt.Errorf(`%.40q is not a time, such as 2027-03-14, "2027-03-14 09:30", yesterday or "2h ago"`, text)
}

// calendarTime puts together the parts of a date, and of its time of day if it has one.
func calendarTime(text string, date []string, minute, second, offset string, zone *time.Location) (time.Time, error) {
	wall, err := time.Parse("2006-1-2 15:04:05", fmt.Sprintf("%s-%s-%s %s%s",
		date[0], date[1], cmp.Or(date[2], "1"), cmp.Or(minute, "0:00"), cmp.Or(second, ":00")))
	switch {
	case err != nil, date[2] == "" && minute != "":
		return time.Time{}, errInstant(text)
	case minute == "":
		return startOfDay(wall, zone), nil
	case offset == "":
		return showing(wall, zone)
	}
	stated, err := Zone(offset)
	if err != nil {
		return time.Time{}, fmt.Errorf("%.40q does not end in an offset such as +05:30 or Z (hours run to 23, and in a URL + is %%2B)", text)
	}
	t, err := showing(wall, stated)
	return t.In(zone), err
}

// startOfDay is midnight, or the first instant of a day whose midnight was skipped.
func startOfDay(wall time.Time, zone *time.Location) time.Time {
	return Day.after(time.Date(wall.Year(), wall.Month(), wall.Day()-1, 12, 0, 0, 0, zone))
}

// showing returns the one instant at which a zone's clocks show a time.
func showing(wall time.Time, zone *time.Location) (time.Time, error) {
	var found []time.Time
	for _, near := range [...]time.Time{wall.Add(-day), wall.Add(day)} {
		_, offset := near.In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if wallClock(t).Equal(wall) && !slices.ContainsFunc(found, t.Equal) {
			found = append(found, t)
		}
	}
	switch len(found) {
	case 0:
		return time.Time{}, fmt.Errorf("the clocks of %s skip %s", zone, wall.Format(time.DateTime))
	case 1:
		return found[0], nil
	}
	return time.Time{}, fmt.Errorf("the clocks of %s show %s twice: write %s or %s",
		zone, wall.Format(time.DateTime), found[0].Format(time.RFC3339), found[1].Format(time.RFC3339))
}
