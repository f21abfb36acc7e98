package scan

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/hitring/hitring/internal/errs"
)

// watchInterval is how often Watch looks, unless a look takes over half of that.
const watchInterval = time.Second

// Watch yields each key when its count reaches atLeast, and again only after it
// has been seen below. It takes each look's Query from next. An outage yields one
// error, any other error is the last, and the end of ctx yields nothing.
func (s *Scanner) Watch(ctx context.Context, next func(context.Context) (Query, error), atLeast int64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		open, cancel := s.untilClosed(ctx)
		defer cancel()
		w := watch{Scanner: s, next: next, atLeast: atLeast}
		for failing := false; ; {
			began := time.Now()
			risen, err := w.look(open)
			took := time.Since(began)
			switch {
			case ctx.Err() != nil:
				return
			case open.Err() != nil:
				yield(Entry{}, errs.ErrClosed)
				return
			case err != nil && !errors.Is(err, errs.ErrUnavailable):
				yield(Entry{}, err)
				return
			case err != nil && !failing && !yield(Entry{}, err):
				return
			}
			for _, entry := range risen {
				if open.Err() == nil && !yield(entry, nil) {
					return
				}
			}
			// Resting as long as it worked keeps a large counter from occupying Redis.
			rest := max(watchInterval-took, took)
			if failing = err != nil; failing {
				rest = watchInterval
			}
			select {
			case <-open.Done():
			case <-time.After(rest):
			}
		}
	}
}

func (s *Scanner) untilClosed(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-s.cfg.Closed:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

type watch struct {
	*Scanner
	next    func(context.Context) (Query, error)
	atLeast int64
	above   map[string]bool // at the last look that succeeded
}

// look returns the keys that have reached the threshold since the last look, highest first.
func (w *watch) look(ctx context.Context) (risen []Entry, err error) {
	q, err := w.next(ctx)
	if err != nil {
		return nil, err
	}
	above := make(map[string]bool, len(w.above))
	err = w.eachShard(ctx, q, rankingReaders, func(t *table) bool {
		for entry := range t.entries(w.atLeast) {
			if above[entry.Key] = true; !w.above[entry.Key] {
				risen = append(risen, entry)
			}
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	w.above = above
	slices.SortFunc(risen, byRank)
	return risen, nil
}
