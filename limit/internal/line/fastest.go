package line

import (
	"slices"
	"sync"
	"time"
)

// Fastest keeps the least of the latest durations. It is safe for concurrent use.
type Fastest struct {
	mu     sync.Mutex
	latest [16]time.Duration
	noted  int
}

// Note adds a duration, and returns the least. That is 0 for the first few, which may all be slow.
func (f *Fastest) Note(d time.Duration) time.Duration {
	const few = 3
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latest[f.noted%len(f.latest)] = d
	if f.noted++; f.noted <= few {
		return 0
	}
	return slices.Min(f.latest[:min(f.noted, len(f.latest))])
}
