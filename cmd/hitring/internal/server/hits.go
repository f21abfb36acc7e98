package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/hitring/hitring/aggregator"
)

const (
	maxBatch = 100_000

	// maxPooledBytes keeps one huge body from pinning its memory.
	maxPooledBytes = 1 << 20

	// makeRoomTimeout is how long a request waits for a flush when memory is full.
	makeRoomTimeout = time.Second
)

var decoders = sync.Pool{New: func() any { return new(hitDecoder) }}

// hits is the hot path. On success it sets no header, and starts no timer or goroutine.
func (c *catalog) hits(w http.ResponseWriter, r *http.Request) error {
	var name string
	if r.URL.RawQuery != "" {
		p, err := parseParams(r.URL.RawQuery, []string{"counter"})
		if err != nil {
			return badInput("hits go in the JSON body, not in the query: %v", err)
		}
		name = p.Get("counter")
	}
	a, err := c.find(name)
	if err != nil {
		return err
	}
	d := decoders.Get().(*hitDecoder)
	defer func() {
		if d.body.Cap() <= maxPooledBytes {
			decoders.Put(d)
		}
	}()
	if err := readBody(w, r, &d.body); err != nil {
		return err
	}
	hits, err := d.decode()
	if err != nil {
		return err
	}
	if err = a.add(hits); errors.Is(err, aggregator.ErrFull) {
		err = a.addAfterFlush(r.Context(), hits)
	}
	if err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (a *api) add(hits []aggregator.Hit) error {
	if len(hits) != 1 {
		return a.counter.AddAll(hits)
	}
	// A lone hit need not lock the whole Counter.
	hit := hits[0]
	if hit.Time.IsZero() {
		return a.counter.Add(hit.Key, hit.N)
	}
	return a.counter.AddAt(hit.Key, hit.N, hit.Time)
}

func (a *api) addAfterFlush(ctx context.Context, hits []aggregator.Hit) error {
	ctx, cancel := context.WithTimeout(ctx, makeRoomTimeout)
	defer cancel()
	flushErr := a.counter.Flush(ctx)
	// Even a flush that failed may have freed some shards.
	err := a.add(hits)
	if err != nil && flushErr != nil {
		return fmt.Errorf("%w; %s", err, explain(flushErr))
	}
	return err
}
