package sim

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hitring/hitring/aggregator"
)

type estimate struct {
	server *server
	key    string
	window time.Duration
}

func (c *counting) someWindow(who *server) time.Duration {
	return min(who.retention, pick(c.rand, 2*time.Second, time.Minute, 10*time.Minute, time.Hour, day, 31*day))
}

func (c *counting) count() {
	who := c.someServer()
	key, window := pick(c.rand, c.key(), c.key(), ""), c.someWindow(who)
	if key == "" && window > 10*time.Minute {
		key = c.key() // a Total of so many buckets would take most of the run's time
	}
	c.call(func(ctx context.Context) {
		c.readWindow("Count", reading{server: who, key: key}, window, func() (int64, error) {
			if key == "" {
				return who.Total(ctx, window)
			}
			return who.Count(ctx, key, window)
		})
	})
}

func (c *counting) top() {
	who, key := c.someServer(), c.key()
	prefix := pick(c.rand, "", key)
	c.call(func(ctx context.Context) {
		c.readWindow("TopOf", reading{server: who, key: key, flushedOnly: true}, time.Minute, func() (int64, error) {
			entries, err := who.TopOf(ctx, prefix, time.Minute, len(c.keys))
			return countOf(key, entries), err
		})
	})
}

func countOf(key string, entries []aggregator.Entry) (sum int64) {
	for _, e := range entries {
		if e.Key == key {
			sum += e.Count
		}
	}
	return sum
}

// someEdge returns a time up to some age that every level which may hold it has as an edge.
func (c *counting) someEdge(oldest time.Duration) time.Time {
	age := between(c.rand, 2*worstClock*time.Second, max(oldest, 20*time.Second))
	step := 15 * time.Minute
	if age < 50*time.Minute {
		step = time.Second
	} else if age < 47*time.Hour {
		step = time.Minute
	}
	return time.Now().Add(-age).Truncate(step)
}

func (c *counting) readRange() {
	who, key := c.someServer(), c.key()
	oldest := min(c.someWindow(who), who.retention/2)
	from, to := c.someEdge(oldest), pick(c.rand, c.someEdge(oldest), time.Now().Add(2*time.Hour))
	r := reading{server: who, key: key, flushedOnly: oldest <= time.Minute && c.chance(2)}
	if !from.Before(to) {
		return
	}
	read := func(ctx context.Context) (int64, error) { return who.Between(ctx, key, from, to) }
	if r.flushedOnly {
		read = func(ctx context.Context) (sum int64, err error) {
			for e, err := range who.Entries(ctx, key, from, to) {
				if err != nil {
					return 0, err
				}
				sum += countOf(key, []aggregator.Entry{e})
			}
			return sum, nil
		}
	}
	what := fmt.Sprintf("%s: %s from %v to %v", who, key, from.Sub(c.began), to.Sub(c.began))
	c.call(func(ctx context.Context) {
		r.begun = c.beginReading()
		r.surely, r.maybe = span{from.Unix(), min(to.Unix()-1, time.Now().Unix()-worstClock)}, span{from.Unix(), to.Unix() - 1}
		if got, err := read(ctx); c.excused(what, err) {
			c.check(what, r, got)
		}
	})
}

// watch is a server's Watch of all keys, for as long as that server runs.
type watch struct {
	server  *server
	atLeast int64
	yielded sync.Map
}

const watchWindow = 2 * time.Minute

func (c *counting) startWatch() {
	w := &watch{server: c.someServer(), atLeast: 1 + c.rand.Int64N(3000)}
	c.watching = w
	go func() {
		for e, err := range w.server.Watch(context.Background(), "", watchWindow, w.atLeast) {
			if c.excused("Watch", err) {
				w.yielded.Store(e.Key, true)
				c.check(fmt.Sprintf("%s: Watch(%s)", w.server, e.Key), reading{server: w.server, key: e.Key, maybe: always}, max(e.Count, w.atLeast))
			}
		}
	}()
}

func (c *counting) estimate() {
	who := c.someServer()
	e := estimate{who, c.key(), c.someWindow(who)}
	c.estimated = append(c.estimated, e)
	c.call(func(ctx context.Context) { c.readEstimate(ctx, e, reading{stale: true}) })
}

func (w *world) readEstimate(ctx context.Context, e estimate, r reading) {
	r.server, r.key = e.server, e.key
	w.readWindow("Estimate", r, e.window, func() (int64, error) {
		got, err := e.server.Estimate(ctx, e.key, e.window)
		return got.Count, err
	})
}

func (c *counting) series() {
	who, key := c.someServer(), c.key()
	window := c.someWindow(who)
	step := window / 2
	c.call(func(ctx context.Context) {
		var points []aggregator.Point
		r := reading{server: who, key: key, begun: c.beginReading()}
		c.readWindow("Series", r, window, func() (sum int64, err error) {
			points, err = who.Series(ctx, key, window, step)
			for _, p := range points {
				sum += p.Count
			}
			return sum, err
		})
		for _, p := range points {
			if !p.Partial {
				r.surely = span{p.Time.Unix(), p.Time.Add(step).Unix() - 1}
				r.maybe = r.surely
				c.check("a point of Series", r, p.Count)
			}
		}
	})
}

// beginReading notes what the servers vouch for by now.
func (w *world) beginReading() moment {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.servers {
		if s.state == running {
			w.ledger.noteFlushed(s, w.slowest)
		}
	}
	return w.ledger.tick()
}

// readWindow checks a count of a window that ends at some time during the call.
func (w *world) readWindow(what string, r reading, window time.Duration, read func() (int64, error)) {
	what = fmt.Sprintf("%s: %s(%s, %v)", r.server, what, r.key, window)
	slides, err := r.server.node().Window(window)
	w.must(what, err)
	from := time.Now()
	r.begun = w.beginReading()
	got, err := read()
	if !w.excused(what, err) {
		return
	}
	var early, late int64
	w.locked(func() { early, late = from.Add(-w.slowest).Unix(), time.Now().Add(w.slowest).Unix() })
	r.surely, r.maybe = span{slides.First(late), early}, span{slides.First(early), late}
	w.check(what, r, got)
}

func (w *world) check(what string, r reading, got int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	least, most := w.ledger.bounds(r)
	w.logf("%s is %d", what, got)
	if least, most = least-r.mayLack, most-r.lacks; (got < least || got > most) && r.server.state != crashed {
		w.failf("%s is %d, and should be from %d to %d", what, got, least, most)
	}
}
