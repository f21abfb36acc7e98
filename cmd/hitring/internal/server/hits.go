package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hitring/hitring/aggregator"
)

const (
	maxBatch = 100_000

	// maxUnixSeconds is in the year 5138. A larger number is in some other unit.
	maxUnixSeconds = 1e11

	// makeRoomTimeout is how long a request waits for a flush when memory is full.
	makeRoomTimeout = time.Second
)

var hitForm = &form[aggregator.Hit]{
	article: "a", noun: "hit", example: `{"key": "home"}`,
	fields: []string{"key", "n", "time"}, required: 1, most: maxBatch, blank: aggregator.Hit{N: 1},
	set: func(hit *aggregator.Hit, field string, v value) (err error) {
		switch field {
		case "key":
			hit.Key, err = v.text(field)
		case "n":
			hit.N, err = v.hits()
		default:
			hit.Time, err = parseTime(v)
		}
		return err
	},
}

func parseTime(v value) (time.Time, error) {
	if v.isString() {
		// RFC 3339 allows a space for the T. The zero Time would mean now.
		text := strings.Replace(string(v.unquoted()), " ", "T", 1)
		if t, err := time.Parse(time.RFC3339, text); err == nil && !t.IsZero() {
			return t, nil
		}
	} else if s, err := strconv.ParseFloat(string(v), 64); err == nil && s >= 0 && s < maxUnixSeconds {
		return time.Unix(int64(s), 0).UTC(), nil
	}
	return time.Time{}, badInput(`"time" is a recent time in Unix seconds or RFC 3339, such as "2026-05-04T12:00:00Z", not %.100s`, v)
}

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
	return hitForm.read(w, r, func(hits []aggregator.Hit, _ bool) error {
		err := a.add(hits)
		if errors.Is(err, aggregator.ErrFull) {
			err = a.addAfterFlush(r.Context(), hits)
		}
		if err == nil {
			w.WriteHeader(http.StatusNoContent)
		}
		return err
	})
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
