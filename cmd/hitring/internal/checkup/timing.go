package checkup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// farAway is a round trip that a user would notice on every limited request.
	farAway = 50 * time.Millisecond

	// mostSkew is how far ahead of Redis's clock a hit may be dated.
	mostSkew = 2 * time.Second
)

type sample struct{ trip, offset time.Duration }

// timing gives the median round trip, and the clock as the fastest one saw it.
func timing(ctx context.Context, rdb redis.UniversalClient) (roundTrip, clock Finding, err error) {
	samples := make([]sample, 5)
	for i := range samples {
		sent := time.Now()
		there, err := rdb.Time(ctx).Result()
		if err != nil {
			const why = "TIME fails"
			return Finding{"round trip", Unknown, why, ""}, Finding{"clock", Unknown, why, ""}, unanswered(err)
		}
		trip := time.Since(sent)
		samples[i] = sample{trip, there.Sub(sent.Add(trip / 2))}
	}
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.trip, b.trip) })
	trip, skew := samples[len(samples)/2].trip, samples[0].offset.Abs()

	roundTrip = Finding{"round trip", OK, fmt.Sprintf("%.2f ms", trip.Seconds()*1000), ""}
	if trip > farAway {
		roundTrip.Status, roundTrip.Cure = Warning, "Each exact limit waits that long. Use a nearer Redis, or give limiters some Slack."
	}
	clock = Finding{"clock", OK, fmt.Sprintf("Redis and this machine differ by %.3f s", skew.Seconds()), ""}
	if skew > mostSkew {
		clock.Status, clock.Cure = Warning, "Hits go by Redis's clock. Keep both machines on NTP."
	}
	return roundTrip, clock, nil
}
