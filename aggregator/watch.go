package aggregator

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/hitring/hitring/internal/scan"
)

// Watch yields each key that begins with prefix when its hits in the window reach
// atLeast, and again only after they have fallen below. Keys that are there already
// come first. It looks once a second, as a repeated Top does, and not while the
// loop's body runs. A rise and fall between two looks goes unseen.
//
// An outage yields one ErrUnavailable. If the loop goes on, Watch resumes when Redis
// is back, and repeats no key for it. Any other error is the last, such as
// ErrClosed. The end of ctx ends the loop with no error.
func (c *Counter) Watch(ctx context.Context, prefix string, window time.Duration, atLeast int64) iter.Seq2[Entry, error] {
	return c.node().Scanner().Watch(ctx, func(ctx context.Context) (scan.Query, error) {
		if atLeast < 1 {
			return scan.Query{}, fmt.Errorf("%w: atLeast is 1 or more, not %d", ErrInvalid, atLeast)
		}
		return c.windowScan(ctx, prefix, window)
	}, atLeast)
}
