package limit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/limit/internal/calendar"
)

// maxText is room for MaxRules of the longest form, and as much again.
const maxText = 8 << 10

var (
	ruleText     = regexp.MustCompile(`(?i)^(\d+) ?(?:/| per ) ?(.+)$`)
	calendarText = regexp.MustCompile(`(?i)^calendar ?[-_]? ?([a-z]+?)(?: ?@ ?(.+?))?(?: from (.+))?$`)
	windowPart   = regexp.MustCompile(`^(\d+(?:\.\d+)?)? ?([A-Za-z]+) ?`)
)

// units are those of a window, longest first. String writes the first name.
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

// ParseRules reads rules that are separated by commas, semicolons or line ends:
//
//	10/s, 1000/1h30m, 20000/7d
//	50000/calendar-month@Asia/Kolkata
//	50000/calendar-month@Europe/Paris from 2027-01-31
//
// Letter case and spacing do not matter. What could mean two things, such as 1M,
// is an aggregator.ErrInvalid that says what to write instead.
func ParseRules(text string) ([]Rule, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("%w: the rules take %d bytes, and may take %d", aggregator.ErrInvalid, len(text), maxText)
	}
	var rules []Rule
	for part := range strings.FieldsFuncSeq(text, func(c rune) bool { return strings.ContainsRune(",;\r\n\ufeff", c) }) {
		if part = strings.Join(strings.Fields(part), " "); part == "" {
			continue
		}
		r, err := parseRule(part)
		if err != nil {
			return nil, fmt.Errorf("%w: rule %.80q: %w", aggregator.ErrInvalid, part, err)
		}
		rules = append(rules, r)
	}
	if len(rules) == 0 || len(rules) > MaxRules {
		return nil, fmt.Errorf("%w: there are %d rules, and must be 1 to %d, such as 100/1m", aggregator.ErrInvalid, len(rules), MaxRules)
	}
	return rules, nil
}

func parseRule(text string) (r Rule, err error) {
	parts := ruleText.FindStringSubmatch(text)
	if parts == nil {
		return r, errors.New("write plain digits, a slash and a window, as in 1000/1h or 1000/calendar-day")
	}
	if r.Max, err = strconv.ParseInt(parts[1], 10, 64); err != nil || r.Max > ring.MaxAdd {
		return r, errors.New("it allows more than 2^40")
	}
	period := calendarText.FindStringSubmatch(parts[2])
	if period == nil {
		r.Window, err = parseWindow(parts[2])
		return r, err
	}
	for r.Per = Hour; !strings.EqualFold(r.Per.String(), period[1]); r.Per++ {
		if r.Per == Month {
			return r, errors.New("the periods are calendar-hour, calendar-day, calendar-week and calendar-month")
		}
	}
	if period[2] != "" {
		if r.In, err = calendar.ParseZone(period[2]); err != nil {
			return r, err
		}
	}
	if period[3] != "" {
		r.Start, err = calendar.ParseTime(period[3], cmp.Or(r.In, time.UTC))
	}
	return r, err
}

func parseWindow(text string) (window time.Duration, err error) {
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

// String returns the rule as ParseRules reads it.
func (r Rule) String() string {
	text := strconv.AppendInt(nil, r.Max, 10)
	text = append(text, '/')
	if r.Per == 0 {
		if r.Window <= 0 {
			return string(text) + r.Window.String()
		}
		for _, unit := range units[1:] { // 30d is plainer than 4w2d
			if count := int64(r.Window / unit.length); count > 0 {
				text, r.Window = append(strconv.AppendInt(text, count, 10), unit.names[0]...), r.Window%unit.length
			}
		}
		return string(text)
	}
	text = append(text, "calendar-"+r.Per.String()...)
	if r.In != nil {
		text = append(text, "@"+calendar.FormatZone(r.In)...)
	}
	if !r.Start.IsZero() {
		text = append(text, " from "+calendar.FormatTime(r.Start.In(cmp.Or(r.In, time.UTC)))...)
	}
	return string(text)
}
