package aggregator

import (
	"context"
	"iter"
	"time"

	"github.com/hitring/hitring/internal/ring"
)

// Entries yields every key that begins with prefix and has hits in a range such
// as Between takes: each once, in no order. It flushes this server first. An error
// ends it, and means that the keys so far are not all.
func (c *Counter) Entries(ctx context.Context, prefix string, from, to time.Time) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if err := checkKeyPrefix(prefix); err != nil {
			yield(Entry{}, err)
			return
		}
		spans, err := c.rangeSpans(ctx, from, to)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		c.scanner().Entries(ctx, prefix, spans)(yield)
	}
}

// ResetAll is Reset of every key that begins with prefix. The empty prefix resets
// the whole counter. After an error some keys may be reset and others not.
func (c *Counter) ResetAll(ctx context.Context, prefix string) error {
	if err := checkKeyPrefix(prefix); err != nil {
		return err
	}
	cover, err := c.cover(ctx)
	if err != nil {
		return err
	}
	var keys []string
	for entry, err := range c.scanner().Entries(ctx, prefix, cover.Layout.Stored(cover.Now, cover.Now+ring.Lead)) {
		if err != nil {
			return err
		}
		keys = append(keys, entry.Key)
	}
	return c.reset(ctx, keys)
}
