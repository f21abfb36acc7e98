package server

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/hitring/hitring/aggregator"
)

const (
	// minRest is under the page's second between polls, so that each finds news.
	minRest = 750 * time.Millisecond

	// restFactor holds a slow load to a fifth of Redis's time.
	restFactor = 4

	// A shared keeps at most maxShared results, each for forgetAfter beyond its rest.
	maxShared   = 1024
	forgetAfter = time.Minute
)

// shared lets many viewers use one load of each key. It loads only on demand,
// and after a load it rests: for minRest, or longer if the load was slow.
type shared[K comparable, V any] struct {
	load func(context.Context, K) (V, error) // must bound its own time

	// patience, if set, is how long a viewer waits for a load before it makes do
	// with the one before.
	patience time.Duration

	mu      sync.Mutex
	results map[K]*result[V]
}

type result[V any] struct {
	value   V // zero until the first load ends
	err     error
	due     time.Time
	loading chan struct{} // nil at rest
}

func (s *shared[K, V]) get(ctx context.Context, key K) (value V, err error) {
	r, loading := s.refresh(key)
	if r == nil {
		return value, refuse(http.StatusServiceUnavailable, "over %d different charts were opened within a minute", maxShared)
	}
	if loading != nil {
		var giveUp <-chan time.Time
		if s.patience > 0 {
			giveUp = time.After(s.patience)
		}
		select {
		case <-loading:
		case <-giveUp:
		case <-ctx.Done():
			return value, fmt.Errorf("%w: %w", aggregator.ErrUnavailable, ctx.Err())
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return r.value, r.err
}

// refresh starts a load if one is due. The result is nil if there is no room.
func (s *shared[K, V]) refresh(key K) (*result[V], <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.results[key]
	if r != nil && (r.loading != nil || time.Now().Before(r.due)) {
		return r, r.loading
	}
	maps.DeleteFunc(s.results, func(_ K, r *result[V]) bool { return r.loading == nil && time.Since(r.due) > forgetAfter })
	if r = s.results[key]; r == nil {
		if len(s.results) == maxShared {
			return nil, nil
		}
		if s.results == nil {
			s.results = make(map[K]*result[V])
		}
		r = new(result[V])
		s.results[key] = r
	}
	r.loading = make(chan struct{})
	go s.fill(r, key)
	return r, r.loading
}

// fill runs apart from any request, so a viewer who leaves fails no other.
func (s *shared[K, V]) fill(r *result[V], key K) {
	began := time.Now()
	value, err := s.load(context.Background(), key)
	rest := time.Since(began)
	if err == nil {
		rest *= restFactor // less after a failure, so that the end of an outage shows soon
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r.value, r.err, r.due = value, err, time.Now().Add(max(rest, minRest))
	close(r.loading)
	r.loading = nil
}
