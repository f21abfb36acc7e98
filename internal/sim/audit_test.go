package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
)

// audit ends a story of counts: at once, and again long after all servers have gone.
func (c *counting) audit(retention time.Duration) {
	c.heal()
	lost := c.auditStats(retention)
	if lost == (loss{}) && (len(c.estimated) > 0 || c.watching != nil) {
		c.sleep(10 * time.Second)
		c.auditMemory()
	}
	c.auditRedis(c.keys, retention, lost)
	for _, who := range c.running() {
		c.crash(who)
	}
	c.sleep(pick(c.rand, retention/4, min(retention/4, 3*time.Hour)))
	c.logf("much later")
	c.auditRedis(c.keys, retention, lost)
}

// auditMemory checks that what servers keep fresh in the background has caught up.
func (c *counting) auditMemory() {
	for _, e := range c.estimated {
		if slices.Contains(c.running(), e.server) {
			c.finish("Estimate", func() { c.readEstimate(context.Background(), e, reading{atRest: true}) })
		}
	}
	w := c.watching
	if w == nil || !slices.Contains(c.running(), w.server) {
		return
	}
	for _, key := range c.keys {
		if _, yielded := w.yielded.Load(key); !yielded {
			r := reading{server: w.server, key: key, begun: c.beginReading(), atRest: true, maybe: always}
			r.surely = span{time.Now().Add(-watchWindow).Unix() + worstClock, always.last}
			c.locked(func() {
				if least, _ := c.ledger.bounds(r); least >= w.atLeast {
					c.failf("Watch missed %s, which has %d hits of %d", key, least, w.atLeast)
				}
			})
		}
	}
}

// loss is the sum of the servers' Lost.
type loss struct {
	all     int64
	running int64 // theirs is up to date
}

// auditStats holds each server's account against the ledger.
func (w *world) auditStats(retention time.Duration) (lost loss) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.servers {
		var accepted, expired int64
		for _, h := range w.ledger.hits {
			if h.server == s {
				if accepted += h.n; h.first <= time.Now().Add(-retention).Unix()+worstClock {
					expired += h.n
				}
			}
		}
		stats := s.Stats()
		if lost.all += stats.Lost; s.state == crashed {
			continue
		}
		if stats.Accepted != accepted || stats.Stored+stats.Dropped != accepted || stats.Pending != 0 || stats.Dropped > expired {
			w.failf("%s took %d hits, and has %+v", s, accepted, stats)
		}
		if stats.Lost != 0 && (w.ledger.forgotAt == 0 || !w.ledger.forgetful) {
			w.failf("%s lost hits that it could have kept: %+v", s, stats)
		}
		if s.state == running {
			s.atRest, lost.running = true, lost.running+stats.Lost
		}
	}
	return lost
}

// auditRedis has a new server, which holds nothing itself, read all that Redis has.
func (w *world) auditRedis(keys []string, retention time.Duration, lost loss) {
	auditor := w.start(settings{retention: retention, flushInterval: time.Hour, maxMemory: 64 << 20})
	defer w.crash(auditor)
	w.finish("the audit", func() {
		// Lost is that of the worst level, and a long window is read from several.
		r := reading{server: auditor, atRest: true, mayLack: lost.all * int64(level.Count)}
		var sum int64
		for _, r.key = range keys {
			w.readWindow("the last Count", r, retention, func() (int64, error) {
				n, err := auditor.Count(context.Background(), r.key, retention)
				sum += n
				return n, err
			})
			w.auditLevels(reading{server: auditor, key: r.key, atRest: true, mayLack: lost.all})
		}
		if r.key = ""; lost.all > 0 && retention <= time.Hour && time.Since(w.began) < retention/2 {
			r.lacks, r.mayLack = lost.running, lost.all
			w.readWindow("the sum of those", r, retention, func() (int64, error) { return sum, nil })
		}
	})
}

// auditLevels checks each level by itself, slot by slot, wherever it is complete.
func (w *world) auditLevels(r reading) {
	y, now := r.server.node().Buffer().Layout(), r.server.Now().Unix()
	r.begun = w.beginReading()
	for l := range y.Levels() {
		width := y.Width(l)
		var spans []level.Span
		for _, slot := range w.slotsWithHits(r.key, y, l) {
			if y.Holds(l, slot*width, now) && slot*width > y.Oldest(now) && y.Complete(l, slot*width, (slot+1)*width) {
				spans = append(spans, level.Span{Level: l, First: slot, Last: slot})
			}
		}
		stored := make(map[int64]int64)
		err := r.server.node().Queries().Read(context.Background(), []string{r.key}, spans, func(_ string, s level.Span, counts []int64) {
			stored[s.First] = lookup.Sum(counts)
		})
		if !w.must("reading a level", err) {
			return
		}
		for _, s := range spans {
			r.surely = span{s.First * width, (s.First+1)*width - 1}
			r.maybe = r.surely
			w.check(fmt.Sprintf("%s in the %v from %v", r.key, y.Step(l), time.Unix(r.surely.first, 0).Sub(w.began)), r, stored[s.First])
		}
	}
}

func (w *world) slotsWithHits(key string, y *level.Layout, l level.Level) (slots []int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, h := range w.ledger.hits {
		if h.key == key && h.n > 0 {
			slots = append(slots, y.SlotOf(l, h.first), y.SlotOf(l, h.last))
		}
	}
	slices.Sort(slots)
	return slices.Compact(slots)
}
