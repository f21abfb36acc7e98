package calendar

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

const offsetLayout = "-07:00"

var (
	zoneWord = regexp.MustCompile(`[A-Za-z]+`)

	// oddWords are those in the names of zones that are not written like "Paris".
	oddWords = strings.Fields("UTC GMT US of es au McMurdo DumontDUrville")

	// localLayouts have no offset. The shortest comes first.
	localLayouts = []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05.999999999"}
)

// ParseZone takes a name from the IANA database in any letter case, or an offset such as +05:30.
func ParseZone(name string) (*time.Location, error) {
	name = strings.ReplaceAll(strings.NewReplacer(" / ", "/", " /", "/", "/ ", "/").Replace(name), " ", "_")
	switch strings.ToLower(name) {
	case "local", "est", "mst": // the last two load, and ignore the summer
		return nil, fmt.Errorf("%q could be several zones; name a place, as in America/New_York", name)
	}
	if t, err := time.Parse(offsetLayout, name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), nil
	}
	if zone, err := time.LoadLocation(zoneWord.ReplaceAllStringFunc(name, usualCase)); err == nil {
		return zone, nil
	}
	if zone, err := time.LoadLocation(name); err == nil {
		return zone, nil
	}
	return nil, fmt.Errorf("%.64q is not among this host's time zones; write one like Asia/Kolkata, UTC or +05:30", name)
}

func usualCase(word string) string {
	for _, odd := range oddWords {
		if strings.EqualFold(word, odd) {
			return odd
		}
	}
	return strings.ToUpper(word[:1]) + strings.ToLower(word[1:])
}

// FormatZone is the inverse of ParseZone. The name of a fixed zone can be anything, so it gives the offset.
func FormatZone(zone *time.Location) string {
	t := time.Now().In(zone)
	if from, to := t.ZoneBounds(); from.IsZero() && to.IsZero() && zone != time.UTC {
		return t.Format(offsetLayout)
	}
	return zone.String()
}

// ParseTime takes a date, perhaps with a time of day and an offset, as in RFC 3339.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	text = strings.Replace(strings.ToUpper(text), " ", "T", 1)
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t.In(zone), nil
	}
	for _, layout := range localLayouts {
		if wall, err := time.Parse(layout, text); err == nil {
			t, _ := time.ParseInLocation(layout, text, zone)
			if t.Format(time.DateTime) != wall.Format(time.DateTime) {
				return t, fmt.Errorf("the clocks of %v skip %s; start on another day", zone, text)
			}
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.64q is no date like 2027-01-31 or 2027-01-31T09:30", text)
}

// FormatTime returns the shortest text from which ParseTime gets t, in t's zone.
func FormatTime(t time.Time) string {
	for _, layout := range localLayouts {
		if back, err := ParseTime(t.Format(layout), t.Location()); err == nil && back.Equal(t) {
			return t.Format(layout)
		}
	}
	return t.Format(time.RFC3339Nano)
}
