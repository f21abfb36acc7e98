package server

import "time"

const day = 24 * time.Hour

// spansUpTo returns those of the candidates that are from least up to retention,
// and then retention itself.
func spansUpTo(retention, least time.Duration, candidates ...time.Duration) []time.Duration {
	var spans []time.Duration
	for _, span := range candidates {
		if least <= span && span < retention {
			spans = append(spans, span)
		}
	}
	return append(spans, retention)
}

// tileSpans returns up to three spans, of which the first is one slot.
func tileSpans(resolution, retention time.Duration) []time.Duration {
	spans := spansUpTo(retention, resolution, time.Second, time.Minute, time.Hour, day, 7*day)
	return spans[:min(len(spans), 3)]
}

// pickerSpans returns the windows that the dashboard offers, and which it opens with.
func pickerSpans(resolution, retention time.Duration) (spans []time.Duration, initial time.Duration) {
	spans = spansUpTo(retention, 15*resolution, time.Minute, 5*time.Minute, 15*time.Minute, time.Hour, 6*time.Hour, day, 7*day, 30*day, 90*day)
	for _, span := range spans {
		if span >= 60*resolution {
			return spans, span
		}
	}
	return spans, retention
}
