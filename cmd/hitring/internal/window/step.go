package window

import (
	"time"

	"github.com/hitring/hitring/aggregator"
)

// roundSteps fall on round times of day.
var roundSteps = [...]time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour,
}

// Step returns the shortest round step, no shorter than resolution, that covers
// span in so many points. For a step that a counter can serve, pass its Slide.
func Step(span, resolution time.Duration, points int) time.Duration {
	least := max(resolution, span/time.Duration(points))
	for _, step := range roundSteps {
		if step >= least {
			return step
		}
	}
	return ((least-1)/day + 1) * day
}

// Slide returns the step in which a counter's windows of about this length slide,
// which is the finest that it keeps for so long.
func Slide(c *aggregator.Counter, length time.Duration) time.Duration {
	info := c.Info()
	for _, step := range [...]time.Duration{info.Resolution, time.Minute, 15 * time.Minute} {
		longer := min(length+step-1, info.Retention).Truncate(step)
		if step >= info.Resolution && c.CheckWindow(longer) == nil && (longer == step || c.CheckWindow(longer-step) == nil) {
			return step
		}
	}
	return info.Resolution
}
