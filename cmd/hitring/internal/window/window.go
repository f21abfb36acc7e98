// Package window reads lengths of time, instants and zones the way people type
// them, and cuts ranges of time into the steps of a calendar.
package window

import (
	"fmt"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

const digits = "0123456789."

// Parse reads a positive length of time such as 90s, 5m, 1h30m, 7d or
// "2 hours". A day is 24 hours. Parse does not guess: a number without a unit
// is an error, and so is 1M, which may be a minute or a month.
func Parse(text string) (time.Duration, error) {
	var short strings.Builder
	for rest := strings.TrimSpace(text); rest != ""; {
		var number, word string
		number, word, rest = cutTerm(rest)
		unit := unitOf(word)
		switch {
		case number != "" && word == "":
			return 0, fmt.Errorf("%.40q has a number without a unit: add s, m, h or d, as in %.20ss", text, number)
		case word == "M":
			return 0, fmt.Errorf("%.40q may mean minutes or months: write m for minutes, or 30d for a month", text)
		case number == "" || unit == "":
			return 0, errForm(text)
		}
		short.WriteString(number + unit)
	}
	d, err := str2duration.ParseDuration(short.String())
	if err != nil || d <= 0 {
		return 0, errForm(text)
	}
	return d, nil
}

func errForm(text string) error {
	return fmt.Errorf("%.40q is not a length of time above zero, such as 90s, 5m, 1.5h or 7d", text)
}

// cutTerm takes a number, and what stands between it and the next, off s.
func cutTerm(s string) (number, word, rest string) {
	rest = strings.TrimLeft(s, digits)
	number = s[:len(s)-len(rest)]
	end := strings.IndexAny(rest, digits)
	if end < 0 {
		end = len(rest)
	}
	return number, strings.TrimSpace(rest[:end]), rest[end:]
}

func unitOf(word string) string {
	switch strings.ToLower(word) {
	case "ms":
		return "ms"
	case "s", "sec", "secs", "second", "seconds":
		return "s"
	case "m", "min", "mins", "minute", "minutes":
		return "m"
	case "h", "hr", "hrs", "hour", "hours":
		return "h"
	case "d", "day", "days":
		return "d"
	case "w", "week", "weeks":
		return "w"
	}
	return ""
}

// Format writes d without its empty units, as 1h, 1m30s or 7d. Parse reads the
// result back if d is a positive number of milliseconds.
func Format(d time.Duration) string {
	if d < time.Second {
		return d.String()
	}
	var text strings.Builder
	for _, unit := range [...]struct {
		length time.Duration
		name   string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.length {
			fmt.Fprintf(&text, "%d%s", d/unit.length, unit.name)
			d %= unit.length
		}
	}
	if d > 0 {
		text.WriteString(d.String())
	}
	return text.String()
}
