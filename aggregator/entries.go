package aggregator

import (
	"context"
	"iter"
	"time"
)

// resetKeys is how many keys ResetAll holds, with their floors, at a time.
const resetKeys = 2000

// Entries yields every key that begins with prefix and has hits in a range such as
// Between takes: each once, in no order. It flushes this server first, and reads as
// the loop goes, holding at most 3 of the 16 shards and some 160,000 more keys.
//
// An error is the last, and means that the keys so far are not all. It is an
// ErrWindow if the loop is so slow that an end of the range expires meanwhile.
func (c *Counter) Entries(ctx context.Context, prefix string, from, to time.Time) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		q, err := c.rangeScan(ctx, prefix, from, to)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		c.node().Scanner().Entries(ctx, q)(yield)
	}
}

// ResetAll is Reset of every key that begins with prefix. The empty prefix resets
// the whole counter. Keys are reset a group at a time, so a hit during the call may
// stay or go, and after an error some keys are reset and others not.
func (c *Counter) ResetAll(ctx context.Context, prefix string) error {
	q, err := c.wholeScan(ctx, prefix)
	if err != nil {
		return err
	}
	var keys []string
	for entry, err := range c.node().Scanner().Entries(ctx, q) {
		if err != nil {
			return err
		}
		if keys = append(keys, entry.Key); len(keys) == resetKeys {
			if err := c.reset(ctx, keys); err != nil {
				return err
			}
			keys = nil
		}
	}
	return c.reset(ctx, keys)
}
