package cache

import (
	"context"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/errs"
)

// Reload reads every view that is still in use again, and waits for that. It is for
// a clock that has jumped past the refreshes that were due.
func (c *Cache) Reload(ctx context.Context) error {
	var loads []*load
	c.buffer.EachShard(func(s *buffer.Shard) {
		s.Sweep()
		part := &c.shards[s.Index()]
		for _, v := range part.views {
			if e := v.Entry(); e != nil {
				loads = append(loads, part.loader.add(c.sender, s, e.Key(), v.window))
			}
		}
	})
	for _, l := range loads {
		if err := errs.Wait(ctx, l.done); err != nil {
			return err
		}
		if l.err != nil {
			return errs.Unavailable(l.err)
		}
	}
	return nil
}
