package limit

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/limit/internal/calendar"
	"github.com/hitring/hitring/limit/internal/window"
)

// maxText is room for MaxRules of the longest form, and as much again.
const maxText = 8 << 10

var (
	ruleText     = regexp.MustCompile(`(?i)^(\d+) ?(?:/| per ) ?(.+)$`)
	calendarText = regexp.MustCompile(`(?i)^calendar ?[-_]? ?([a-z]+?)(?: ?@ ?(.+?))?(?: from (.+))?$`)
)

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
		r.Window, err = window.Parse(parts[2])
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

// String returns the rule as ParseRules reads it.
func (r Rule) String() string {
	if r.Per == 0 {
		return fmt.Sprintf("%d/%s", r.Max, window.Format(r.Window))
	}
	text := fmt.Sprintf("%d/calendar-%v", r.Max, r.Per)
	if r.In != nil {
		text += "@" + calendar.FormatZone(r.In)
	}
	if !r.Start.IsZero() {
		text += " from " + calendar.FormatTime(r.Start.In(cmp.Or(r.In, time.UTC)))
	}
	return text
}
