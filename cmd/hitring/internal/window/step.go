package window

import (
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// roundSteps fall on round times of day.
var roundSteps = [...]time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour,
}

// Step returns the shortest round step, no shorter than resolution, that covers
// span in so many points.
func Step(span, resolution time.Duration, points int) time.Duration {
	least := max(resolution, span/time.Duration(points))
	for _, step := range roundSteps {
		if step >= least {
			return step
		}
	}
	return ((least-1)/str2duration.Day + 1) * str2duration.Day
}
