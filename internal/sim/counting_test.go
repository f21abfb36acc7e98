package sim

import (
	"context"
	"time"

	"github.com/hitring/hitring/aggregator"
)

// counting is a story of hits, reads and resets.
type counting struct {
	*story
	keys      []string
	estimated []estimate
	watching  *watch
}

func newCounting(w *world, interval time.Duration) *counting {
	c := &counting{story: newStory(w, interval)}
	for range 3 {
		c.keys = append(c.keys, someKey(w.rand))
	}
	c.add(12, c.hitNow)
	c.add(4, c.count)
	c.maybe(2, 4, c.hitEarlier)
	c.maybe(2, 2, c.series)
	c.maybe(2, 2, c.readRange)
	c.maybe(3, 1, c.flush)
	c.maybe(4, 1, c.top)
	c.maybe(4, 2, c.estimate)
	c.addFaults(true)
	return c
}

// sameSettings has a fleet count, with any one Retention and perhaps little memory.
func sameSettings(w *world) {
	c := newCounting(w, pick(w.rand, 250*time.Millisecond, time.Second, time.Second))
	retention, maxMemory := pick(w.rand, 10*time.Minute, time.Hour, 2*time.Hour, 35*day, 400*day), int64(64<<20)
	switch w.rand.IntN(5) {
	case 0:
		maxMemory, w.ledger.forgetful = 2<<10, true
	case 1:
		w.ledger.forgetful = true
		c.add(2, c.evict)
	case 2:
		c.add(2, c.reset)
	}
	c.replace = func(settings) {
		cfg := c.settings(retention)
		cfg.maxMemory = maxMemory
		w.start(cfg)
	}
	for range 2 + w.rand.IntN(2) {
		c.replace(settings{})
	}
	if c.chance(8) {
		c.startWatch()
	}
	c.tell(60, 6)
	c.audit(retention)
}

// mixedRetention runs for longer than some servers' Retention. They must keep their hits for the others.
func mixedRetention(w *world) {
	c := newCounting(w, 10*time.Second)
	c.replace = func(old settings) { w.start(c.settings(old.retention)) }
	longest := pick(w.rand, time.Hour, time.Hour, 35*day)
	c.replace(settings{retention: time.Minute})
	w.sleep(time.Second)
	onlyShort := w.db.save()
	c.replace(settings{retention: longest})
	w.sleep(time.Second)
	c.tell(40, 14)
	if !c.chance(3) { // those that keep the least get back first
		for _, who := range w.running() {
			if who.retention == longest {
				c.cutOffFor(who, 2*c.interval)
			}
		}
		c.saved = onlyShort
		c.rollBack()
	}
	c.tell(15, 4)
	c.audit(longest)
}

// longerRetention replaces a fleet that keeps an hour with one that keeps 35 days.
func longerRetention(w *world) {
	c := newCounting(w, pick(w.rand, time.Second, time.Second, 10*time.Second))
	retention := time.Hour
	c.replace = func(settings) { w.start(c.settings(retention)) }
	c.replace(settings{})
	c.replace(settings{})
	c.tell(15, 2)
	retention = 35 * day
	for _, old := range w.running() {
		c.replace(settings{})
		c.tell(10, pick(w.rand, 0, 2))
		if running := w.running(); running[0] == old {
			c.close(old)
		}
	}
	c.tell(10, 1)
	if c.heal(); c.anyServer(func(s *server) bool { return s.sawFailure || s.state == crashed }) {
		w.sleep(4*c.interval + 15*time.Second) // one that left without hearing of the change is taken for dead
	}
	c.audit(retention)
}

// longOutage cuts a fleet off for longer than it keeps its seconds.
func longOutage(w *world) {
	c := newCounting(w, 5*time.Minute)
	retention := pick(w.rand, 10*time.Minute, 35*day)
	c.replace = func(settings) { w.start(c.settings(retention)) }
	c.replace(settings{})
	c.tell(10, 1)
	for _, who := range w.running() {
		c.cutOffFor(who, min(retention, time.Hour)+10*time.Minute)
	}
	c.tell(30, int(min(retention, time.Hour)/c.interval))
	w.sleep(10 * time.Minute)
	c.audit(retention)
}

func (c *counting) key() string { return pick(c.rand, c.keys...) }

func (c *counting) hitNow() {
	who, key, n := c.someServer(), c.key(), 1+c.rand.Int64N(1000)
	c.logf("%s: Add(%s, %d)", who, key, n)
	add := pick(c.rand,
		func() error { return who.Add(key, n) },
		func() error { return who.AddAll([]aggregator.Hit{{Key: key, N: n}}) })
	c.calls.Go(func() { c.record(who, key, n, time.Time{}, add) })
}

func (c *counting) hitEarlier() {
	who, key, n := c.someServer(), c.key(), 1+c.rand.Int64N(1000)
	// The hit stays inside Retention until the run is over.
	at := time.Now().Add(-between(c.rand, 0, min(pick(c.rand, time.Minute, time.Hour, 3*day, 400*day), who.retention/2)))
	if !who.node().Buffer().ClockKnown() || time.Until(who.Now()).Abs() > time.Second {
		return
	}
	c.logf("%s: AddAt(%s, %d, %v)", who, key, n, at.Sub(c.began))
	c.calls.Go(func() { c.record(who, key, n, at, func() error { return who.AddAt(key, n, at) }) })
}

// record enters hits in the ledger around the call that adds them. A zero time means now.
func (w *world) record(who *server, key string, n int64, at time.Time, add func() error) {
	var h *hit
	w.locked(func() { h = w.ledger.enter(who, key, n) })
	known, before := who.node().Buffer().ClockKnown(), who.Now()
	ok := w.excused("Add", add())
	after := who.Now()
	w.locked(func() {
		switch h.madeAt, h.taken = time.Now(), w.ledger.tick(); {
		case !ok:
			h.n, h.most, h.least = 0, 0, 0
		case !at.IsZero():
			h.first, h.last = at.Unix(), at.Unix()
		case known:
			h.first, h.last = min(before.Unix(), after.Unix()), max(before.Unix(), after.Unix())
		default: // it is moved when the server first hears from Redis
			h.first, h.last = h.madeAt.Unix()-worstClock, h.madeAt.Unix()+worstClock
		}
	})
}

// worstClock is by how many seconds the slowest first answer from Redis can put a hit off.
const worstClock = 5

func (c *counting) flush() {
	who := c.someServer()
	c.logf("%s: Flush", who)
	c.call(func(ctx context.Context) {
		var begun moment
		c.locked(func() { begun = c.ledger.tick() })
		if c.excused("Flush", who.Flush(ctx)) {
			c.locked(func() { c.ledger.vouch(who, func(h *hit) bool { return h.taken < begun }) })
		}
	})
}

func (c *counting) reset() {
	who, key := c.someServer(), c.keys[0]
	c.logf("%s: Reset(%s)", who, key)
	resetKey := who.Reset
	if who.retention < time.Hour && c.chance(4) {
		resetKey = who.ResetAll
	}
	c.call(func(ctx context.Context) {
		r, begun := &reset{key: key, ended: never}, c.beginReading()
		c.locked(func() { c.ledger.resets = append(c.ledger.resets, r) })
		if !c.excused("Reset", resetKey(ctx, key)) {
			return // it may yet take effect
		}
		c.locked(func() {
			r.ended = c.ledger.tick()
			for _, h := range c.ledger.hits {
				if h.key == key && (h.flushed < begun || (h.server == who && h.taken < begun)) && c.slowest < time.Second {
					h.erased = min(h.erased, r.ended)
				}
			}
		})
	})
}
