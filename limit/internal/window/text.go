package window

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var windowPart = regexp.MustCompile(`^(\d+(?:\.\d+)?)? ?([A-Za-z]+) ?`)

// units are those of a window, longest first. Format writes the first name.
var units = []struct {
	length time.Duration
	names  []string
}{
	{7 * 24 * time.Hour, []string{"w", "wk", "week"}},
	{24 * time.Hour, []string{"d", "day"}},
	{time.Hour, []string{"h", "hr", "hour"}},
	{time.Minute, []string{"m", "min", "minute"}},
	{time.Second, []string{"s", "sec", "second"}},
	{time.Millisecond, []string{"ms"}},
	{time.Nanosecond, []string{"ns"}},
}

// Parse reads the length of a window, such as "1h30m" or "2 days".
func Parse(text string) (window time.Duration, err error) {
	previous := time.Duration(math.MaxInt64)
	for rest := text; rest != ""; {
		part := windowPart.FindStringSubmatch(rest)
		if part == nil || (part[1] == "" && part[0] != text) {
			return 0, errors.New("write a window with its units, as in 30s or 1h30m; only a calendar period takes a zone or a start")
		}
		rest = rest[len(part[0]):]
		unit := unitNamed(part[2])
		switch {
		case part[2] == "M" && (window == 0 || previous > time.Hour):
			return 0, errors.New("an M could be minutes or months; write min, or calendar-month")
		case strings.HasPrefix(strings.ToLower(part[2]), "mo"):
			return 0, errors.New("months differ in length; write calendar-month, or 30d for a sliding window")
		case unit == 0 || unit >= previous:
			return 0, errors.New("the units are w, d, h, m and s, in that order")
		}
		count, _ := strconv.ParseFloat(cmp.Or(part[1], "1"), 64) // too many digits give +Inf
		length := math.Round(count * float64(unit))
		if length+float64(window) >= math.MaxInt64 {
			return 0, errors.New("the window is too long")
		}
		window, previous = window+time.Duration(length), unit
	}
	if window == 0 {
		return 0, errors.New("the window has no length")
	}
	return window, nil
}

func unitNamed(name string) time.Duration {
	for _, unit := range units {
		for _, known := range unit.names {
			if strings.EqualFold(name, known) || (len(known) > 1 && strings.EqualFold(name, known+"s")) {
				return unit.length
			}
		}
	}
	return 0
}

// Format is the inverse of Parse.
func Format(window time.Duration) string {
	if window <= 0 {
		return window.String()
	}
	var text []byte
	for _, unit := range units[1:] { // 30d is plainer than 4w2d
		if count := int64(window / unit.length); count > 0 {
			text, window = append(strconv.AppendInt(text, count, 10), unit.names[0]...), window%unit.length
		}
	}
	return string(text)
}
