package window

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // an image made from scratch has no zone files
)

// pattern compiles an expression on first use, since most commands need none.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// tidy drops the blanks, line ends and byte order mark that come with text from a file.
func tidy(text string) string {
	return strings.Join(strings.Fields(strings.TrimPrefix(text, "\ufeff")), " ")
}

var (
	offsetForm       = pattern(`^(?:utc|gmt)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?$`)
	abbreviationForm = pattern(`^[a-z]{1,3}t$`)
	wordForm         = pattern(`[a-z]+`)
)

// Zone reads a time zone: a name such as Asia/Kolkata, an offset such as +05:30,
// "local", or UTC, which is also what no text means. An abbreviation such as IST
// is an error, since it may name several zones, or only half of a zone's year.
func Zone(text string) (*time.Location, error) {
	name := tidy(text)
	lower := strings.ToLower(name)
	switch {
	case lower == "" || lower == "utc" || lower == "gmt" || lower == "z":
		return time.UTC, nil
	case lower == "local":
		return time.Local, nil
	case abbreviationForm().MatchString(lower):
		return nil, fmt.Errorf("%q may mean several zones: give a name such as America/New_York, or an offset such as -05:00", name)
	}
	if m := offsetForm().FindStringSubmatch(lower); m != nil {
		hours, _ := strconv.Atoi(m[1] + m[2])
		minutes, _ := strconv.Atoi(m[1] + cmp.Or(m[3], "0"))
		return time.FixedZone("", (hours*60+minutes)*60), nil
	}
	capitalized := wordForm().ReplaceAllStringFunc(lower, func(word string) string { return strings.ToUpper(word[:1]) + word[1:] })
	for _, spelling := range [...]string{name, capitalized} {
		if zone, err := time.LoadLocation(strings.ReplaceAll(spelling, " ", "_")); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%.40q is not a time zone, such as Europe/Berlin, +05:30, UTC or local", text)
}

// wallClock returns the time in UTC whose clock reads as t's does.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}
