package sim

import (
	"context"
	"slices"
	"time"
)

// story is a fleet at work while things go wrong. Each run leaves out some kinds
// of step, since a run with every fault at once hides one behind another.
type story struct {
	*world
	interval time.Duration // the servers' FlushInterval, which sets the pace
	calm     weather
	steps    []func() // some more than once
	patient  bool     // no caller gives up early
	saved    snapshot
	replace  func(old settings) // starts a server in place of one that has gone
}

func newStory(w *world, interval time.Duration) *story {
	w.clustered = w.rand.IntN(4) == 0
	s := &story{world: w, interval: interval, calm: weather{latency: pick[time.Duration](w.rand, 1, 1, 3, 20, 75) * time.Millisecond}}
	w.setWeather(s.calm)
	return s
}

func (s *story) chance(oneIn int) bool { return s.rand.IntN(oneIn) == 0 }

func (s *story) add(weight int, step func()) {
	s.steps = append(s.steps, slices.Repeat([]func(){step}, weight)...)
}

// maybe adds a step to one run in so many.
func (s *story) maybe(oneIn, weight int, step func()) (added bool) {
	if added = s.chance(oneIn); added {
		s.add(weight, step)
	}
	return added
}

func (s *story) someServer() *server { return pick(s.rand, s.running()...) }

func (s *story) settings(retention time.Duration) settings {
	skew := pick(s.rand, 0, between(s.rand, -time.Second, time.Second), between(s.rand, -time.Hour, time.Hour))
	return settings{retention: retention, flushInterval: s.interval, skew: skew, maxMemory: 64 << 20}
}

// call runs beside the story, for a caller who may be impatient.
func (s *story) call(do func(context.Context)) {
	patience := time.Minute
	if !s.patient && s.chance(4) {
		patience = between(s.rand, 0, 4*s.calm.latency)
	}
	s.calls.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		do(ctx)
	})
}

// tell takes so many steps, in bursts, over about so many flush intervals.
func (s *story) tell(steps, intervals int) {
	pause := 8 * time.Duration(intervals) * s.interval / time.Duration(steps)
	for range steps {
		pick(s.rand, s.steps...)()
		s.sleep(pick(s.rand, 0, 0, between(s.rand, 0, 2*s.calm.latency), between(s.rand, 0, pause)))
	}
}

// addFaults leaves one run in five without any.
func (s *story) addFaults(rollbacks bool) {
	s.maybe(2, 1, s.closeOne)
	if s.chance(5) {
		return
	}
	s.maybe(2, 2, s.changeWeather)
	s.maybe(3, 1, s.cutOff)
	s.maybe(3, 1, s.crashOne)
	s.maybe(3, 1, s.fillRedis)
	s.maybe(3, 1, func() {
		s.logf("Redis forgets its scripts")
		s.db.forgetScripts()
	})
	if rollbacks && s.maybe(3, 1, s.rollBack) {
		s.add(1, func() { s.saved = s.db.save() })
	}
}

func (s *story) changeWeather() {
	s.setWeather(pick(s.rand, s.calm, weather{s.calm.latency, 0.1}, weather{s.calm.latency, 0.5}, weather{latency: 700 * time.Millisecond}))
}

func (s *story) cutOff() { s.cutOffFor(s.someServer(), between(s.rand, 0, 4*time.Second)) }

func (s *story) cutOffFor(who *server, length time.Duration) {
	s.logf("%s is cut off for %v", who, length)
	s.locked(func() { who.cutOffUntil = time.Now().Add(length) })
}

func (s *story) fillRedis() {
	s.logf("Redis is full")
	s.db.setFull(true)
	s.schedule.after(between(s.rand, 0, 3*time.Second), func() { s.db.setFull(false) })
}

// forget has Redis lose data while the ledger stands still.
func (s *story) forget(lose func()) {
	s.locked(func() {
		lose()
		s.ledger.forgotAt = s.ledger.tick()
	})
}

func (s *story) rollBack() {
	from, part := pick(s.rand, s.saved, nil), ""
	if s.clustered {
		part = pick(s.rand, "", "{0", "{4", "{6") // the shards of one primary
	}
	s.logf("Redis restarts with %d keys, for %q", len(from), part)
	s.forget(func() { s.db.restart(from, part) })
}

func (s *story) evict() {
	share := s.rand.Float64()
	s.forget(func() { s.logf("Redis evicts %s", s.db.evict(share)) })
}

func (s *story) crashOne() {
	who := s.someServer()
	s.crash(who)
	s.replace(who.settings)
}

func (s *story) close(who *server) {
	closeIt := s.beginClose(who, 10*time.Second)
	s.calls.Go(func() { s.excused("Close", closeIt()) })
}

func (s *story) closeOne() {
	who := s.someServer()
	s.close(who)
	s.replace(who.settings)
}

// heal ends the faults, and waits for the servers to send all that they hold, unasked.
func (s *story) heal() {
	s.setWeather(s.calm)
	s.locked(func() {
		for _, who := range s.servers {
			who.cutOffUntil = time.Time{}
		}
	})
	s.finish("a call", s.calls.Wait)
	for deadline := time.Now().Add(10*time.Second + 2*s.interval); ; s.sleep(s.interval / 2) {
		late := slices.IndexFunc(s.running(), func(who *server) bool {
			stats := who.Stats()
			return stats.Pending != 0 || stats.FlushLag > 2*s.interval+time.Second
		})
		if late < 0 {
			break
		}
		if who := s.running()[late]; time.Now().After(deadline) {
			s.failf("%s has not caught up: %+v", who, who.Stats())
			return
		}
	}
	for _, who := range s.running() {
		s.finish("Flush", func() { s.must("the last Flush", s.retry(who.Flush)) })
	}
}

// retry outlasts a fault that was under way when the faults ended.
func (s *story) retry(call func(context.Context) error) (err error) {
	for range 4 {
		if err = call(context.Background()); err == nil {
			break
		}
		time.Sleep(2 * time.Second)
	}
	return err
}
