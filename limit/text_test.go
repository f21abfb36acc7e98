package limit_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

func zone(t testing.TB, name string) *time.Location {
	t.Helper()
	z, err := time.LoadLocation(name)
	require.NoError(t, err)
	return z
}

func TestParseRulesTakesWhatPeopleType(t *testing.T) {
	for want, texts := range map[string][]string{
		"[10/1s]":           {"10/s", "10 / S", "\ufeff10/1s\r\n", "10 per second", "10/1 Sec,", "\u00a010/1000ms\t"},
		"[10/1m]":           {"10/m", "10/MIN", "10/60 seconds", "10 PER Minute"},
		"[0/1h30m]":         {"0/90m", "0/1.5h", "0/1H30M", "0/1 hour 30 mins"},
		"[5/14d]":           {"5/2w", "5/14 Days", "5/336h"},
		"[10/1s 1000/1h]":   {"10/s,1000/h", "10/s\r\n\r\n1000/1h\r\n", " 10/s ; 1000/hr "},
		"[7/calendar-week]": {"7/calendar-week", "7 / Calendar Week"},
		"[9/calendar-day@America/Port-au-Prince]": {"9/CALENDAR-DAY @ AMERICA/PORT-AU-PRINCE"},
		"[9/calendar-day@America/New_York]":       {"9/calendar-day@america / new york"},
		"[9/calendar-hour@UTC]":                   {"9/calendar-hour@utc"},
		"[9/calendar-day@+05:30]":                 {"9/calendar-day@+05:30"},
		"[9/calendar-month@Asia/Kolkata from 2027-01-31]": {
			"9/calendar-month@asia/kolkata FROM 2027-01-31", "9/calendar-month@Asia/Kolkata from 2027-01-30t18:30:00z",
		},
		"[9/calendar-day from 2027-01-31T09:30]": {"9/calendar-day  from  2027-01-31 09:30:00"},
	} {
		for _, text := range texts {
			rules, err := limit.ParseRules(text)
			require.NoError(t, err, "%q", text)
			assert.Equal(t, want, fmt.Sprint(rules), "%q", text)
		}
	}
}

func TestParseRulesNamesWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		" ,\n":                              "0 rules",
		strings.Repeat("1/s,", 33):          "33 rules",
		strings.Repeat(" ", 1<<20):          "bytes",
		"10/1M":                             "minutes or months",
		"10/M":                              "minutes or months",
		"10/1d1M":                           "minutes or months",
		"10/month":                          "calendar-month, or 30d",
		"1,000/h":                           "plain digits",
		"1.000/h":                           "plain digits",
		"1 000/h":                           "plain digits",
		"1M/h":                              "plain digits",
		"-1/h":                              "plain digits",
		"1099511627777/h":                   "2^40",
		"10/60":                             "units",
		"10/1s1h":                           "order",
		"10/s 20/m":                         "units",
		"10/0s":                             "no length",
		"10/99999999999d":                   "too long",
		"10/1d@Asia/Kolkata":                "only a calendar period",
		"10/calendar-year":                  "the periods are",
		"10/calendar-day@EST":               "several zones",
		"10/calendar-day@Local":             "several zones",
		"10/calendar-day@Mars/Olympus":      "time zones",
		"10/calendar-month from 1/2/2027":   "no date",
		"10/calendar-month from 2027-02-30": "no date",
		"10/calendar-day@America/Havana from 2027-03-14": "skip",
	} {
		rules, err := limit.ParseRules(text)
		require.ErrorIs(t, err, aggregator.ErrInvalid, "%.40q", text)
		require.ErrorContains(t, err, want, "%.40q", text)
		assert.Nil(t, rules)
	}
}

func TestStringIsTheInverseOfParseRules(t *testing.T) {
	newYork := zone(t, "America/New_York")
	repeated := time.Date(2027, time.November, 7, 6, 30, 0, 0, time.UTC) // the second 01:30 of that night
	for _, r := range []limit.Rule{
		{Max: 1 << 40, Window: 400*24*time.Hour + time.Second + 1},
		{Max: 1, Per: limit.Month, In: newYork, Start: repeated},
		{Max: 1, Per: limit.Month, In: newYork, Start: repeated.Add(-time.Hour)},
		{Max: 1, Per: limit.Week, Start: repeated.In(newYork).Add(time.Second)},
		{Max: 1, Per: limit.Day, In: time.FixedZone("Asia/Tokyo", -9000)},
	} {
		back, err := limit.ParseRules(r.String())
		require.NoError(t, err)
		assert.Equal(t, r.String(), back[0].String())
		assert.Equal(t, r.Window, back[0].Window)
		assert.True(t, r.Start.Equal(back[0].Start), r)
		if r.In != nil {
			assert.Equal(t, epoch.In(r.In).Format(time.RFC3339), epoch.In(back[0].In).Format(time.RFC3339))
		}
	}
}
