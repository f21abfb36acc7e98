package limit_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

func TestNewNamesWhatIsWrong(t *testing.T) {
	second := func(most int64, window time.Duration) limit.Config {
		return limit.Config{Rules: append(perMinute(5), limit.Rule{Max: most, Window: window})}
	}
	counting := aggregator.Config{Resolution: time.Minute, Retention: time.Hour}
	counter := newFleet(t, 0, limit.Config{}).add(counting, second(1<<40, time.Hour)).counter
	for name, tc := range map[string]struct {
		cfg     limit.Config
		want    error
		mention string
	}{
		"no rules":               {limit.Config{}, aggregator.ErrInvalid, "Rules"},
		"negative Max":           {second(-1, time.Minute), aggregator.ErrInvalid, "Rules[1].Max"},
		"huge Max":               {second(1<<40+1, time.Minute), aggregator.ErrInvalid, "Rules[1].Max"},
		"no Window":              {second(5, 0), aggregator.ErrWindow, "Rules[1]"},
		"negative Window":        {second(5, -time.Minute), aggregator.ErrWindow, "Rules[1]"},
		"Window between slots":   {second(5, 90*time.Second), aggregator.ErrWindow, "Resolution"},
		"Window above Retention": {second(5, 61*time.Minute), aggregator.ErrWindow, "Retention"},
		"negative Slack":         {limit.Config{Rules: perMinute(5), Slack: -0.1}, aggregator.ErrInvalid, "Slack"},
		"Slack in per cent":      {limit.Config{Rules: perMinute(5), Slack: 5}, aggregator.ErrInvalid, "Slack"},
		"Slack of NaN":           {limit.Config{Rules: perMinute(5), Slack: math.NaN()}, aggregator.ErrInvalid, "Slack"},
		"unknown policy":         {limit.Config{Rules: perMinute(5), OnOutage: limit.Deny + 1}, aggregator.ErrInvalid, "OnOutage"},
		"negative Timeout":       {limit.Config{Rules: perMinute(5), Timeout: -1}, aggregator.ErrInvalid, "Timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			l, err := limit.New(counter, tc.cfg)
			require.ErrorIs(t, err, tc.want)
			require.ErrorContains(t, err, tc.mention)
			assert.Nil(t, l)
		})
	}
	_, err := limit.New(nil, limit.Config{Rules: perMinute(5)})
	require.ErrorIs(t, err, aggregator.ErrInvalid)
}

func TestNewCopiesTheRules(t *testing.T) {
	rules := perMinute(2)
	s := newFleet(t, 1, limit.Config{Rules: rules}).servers[0]
	rules[0].Max = 100
	assert.EqualValues(t, 2, s.admits(5))
}
