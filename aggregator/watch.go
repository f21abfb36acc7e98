package aggregator

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"
)

// Watch yields each key that begins with prefix when its hits in the window reach
// atLeast, and again only after they have fallen below. Keys that are there already
// come first. It looks once a second.
//
// An outage yields one ErrUnavailable, and a loop that goes on resumes with Redis.
// Any other error is the last, such as ErrClosed. The end of ctx yields nothing.
func (c *Counter) Watch(ctx context.Context, prefix string, window time.Duration, atLeast int64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		err := errors.Join(checkKeyPrefix(prefix), c.CheckWindow(window))
		if atLeast < 1 {
			err = fmt.Errorf("%w: atLeast is 1 or more, not %d", ErrInvalid, atLeast)
		}
		if err != nil {
			yield(Entry{}, err)
			return
		}
		var above map[string]bool
		for failing := false; ; {
			entries, err := c.TopOf(ctx, prefix, window, MaxTop)
			switch {
			case ctx.Err() != nil:
				return
			case err != nil && !errors.Is(err, ErrUnavailable):
				yield(Entry{}, err)
				return
			case err != nil:
				if !failing && !yield(Entry{}, err) {
					return
				}
			default:
				now := make(map[string]bool)
				for _, e := range entries {
					if e.Count >= atLeast {
						if now[e.Key] = true; !above[e.Key] && !yield(e, nil) {
							return
						}
					}
				}
				above = now
			}
			failing = err != nil
			select {
			case <-ctx.Done():
			case <-c.node().Done():
			case <-time.After(time.Second):
			}
		}
	}
}
