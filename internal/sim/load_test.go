package sim

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hitring/hitring/limit"
)

// load is a healthy fleet whose callers never pause.
type load struct {
	*limits
	fleet    []*server
	trip     time.Duration // the longest round trip
	interval time.Duration
	stopped  atomic.Bool
}

// underLoad runs in the concurrent layer, where callers race each other.
func underLoad(t *testing.T, tell func(*world)) {
	eachSeed(t, 1, func(t *testing.T, seed uint64) { run(t, seed, newConcurrent, tell) })
}

func newLoad(w *world, servers int, plans ...*plan) *load {
	l := &load{limits: newLimits(w, plans...), trip: between(w.rand, 20*time.Millisecond, 40*time.Millisecond), interval: 250 * time.Millisecond}
	w.clustered = w.rand.IntN(4) == 0
	w.setWeather(weather{latency: l.trip / 2})
	for range servers {
		l.fleet = append(l.fleet, l.start(settings{retention: time.Hour, flushInterval: l.interval, maxMemory: 64 << 20}))
	}
	w.sleep(10 * l.trip)
	return l
}

func perMinute(key string, most int64) *plan {
	return &plan{key, limit.Config{Rules: []limit.Rule{{Max: most, Window: time.Minute}}}}
}

// tally is how some callers have fared.
type tally struct{ allowed, refused atomic.Int64 }

// press has a caller ask again and again, with a pause between its calls.
func (l *load) press(who *server, pause time.Duration, into *tally, plans ...int) {
	pause = between(l.rand, pause, 2*pause)
	l.calls.Go(func() {
		for time.Sleep(pause); !l.stopped.Load(); time.Sleep(pause) {
			switch o := l.ask(context.Background(), who, 1, plans...); {
			case o.Decisions == nil:
				return
			case o.Allowed():
				into.allowed.Add(1)
			default:
				into.refused.Add(1)
			}
		}
	})
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.finish("a call", l.calls.Wait)
	for _, who := range l.running() {
		l.must("Flush", who.Flush(context.Background()))
	}
	l.audit(time.Hour)
}

func (l *load) within(most time.Duration, what string, call func() error) {
	began := time.Now()
	l.finish(what, func() { l.must(what, call()) })
	if took := time.Since(began); took > most {
		l.failf("%s took %v, with round trips of up to %v", what, took, l.trip)
	}
}

func TestFlushesRefreshesAndCloseKeepTimeUnderLoad(t *testing.T) {
	underLoad(t, func(w *world) {
		l, ctx := newLoad(w, 2, perMinute("busy", 1<<30)), context.Background()
		busy, other := l.fleet[0], l.fleet[1]
		for range 8 {
			l.press(busy, l.trip/8, new(tally), 0)
		}
		quiet := estimate{other, keyBeside("busy"), time.Minute}
		w.readEstimate(ctx, quiet, reading{stale: true})
		w.record(busy, quiet.key, 7, time.Time{}, func() error { return busy.Add(quiet.key, 7) })
		for range 4 {
			w.sleep(l.interval)
			if lag := busy.Stats().FlushLag; lag > 2*l.interval {
				w.failf("FlushLag is %v", lag)
			}
		}
		for _, who := range l.fleet {
			if e, err := who.Estimate(ctx, quiet.key, quiet.window); err != nil || e.Count != 7 || e.Age > 2*l.interval {
				w.failf("%s estimates 7 hits as %+v, %v", who, e, err)
			}
		}
		l.within(8*l.trip, "Flush", func() error { return busy.Flush(ctx) })
		l.within(10*l.trip, "Close", w.beginClose(busy, time.Second))
		l.stop()
	})
}

func TestContendedRoomIsUsed(t *testing.T) {
	underLoad(t, func(w *world) {
		const room = 200
		l := newLoad(w, 3, perMinute("shared", room), perMinute("a", room), perMinute("b", room))
		// Each call is made once, so room that a false refusal leaves stays unused.
		var got tally
		for i := range room + room/4 {
			who, plans := pick(w.rand, l.fleet...), pick(w.rand, []int{0}, []int{0, 1}, []int{2, 0})
			w.calls.Go(func() {
				if l.ask(context.Background(), who, 1, plans...).Allowed() {
					got.allowed.Add(1)
				}
			})
			if i%50 == 49 {
				w.sleep(between(w.rand, 0, l.trip))
			}
		}
		if l.stop(); got.allowed.Load() < room*99/100 {
			w.failf("%d hits were admitted into room for %d", got.allowed.Load(), room)
		}
	})
}

func TestKeysOverTheirLimitGetNoOtherRefused(t *testing.T) {
	underLoad(t, func(w *world) {
		// The shared limit has room for just what the two keys' own limits admit.
		const calls = 8
		l := newLoad(w, 2, perMinute("shared", 2+2*calls), perMinute("flood", 2), perMinute(keyBeside("flood"), 3*calls))
		var flood tally
		for _, who := range l.fleet {
			for range 4 {
				l.press(who, l.trip/32, &flood, 0, 1)
			}
		}
		w.sleep(3 * l.trip)
		for i := range 3 * calls {
			if o := l.ask(context.Background(), pick(w.rand, l.fleet...), 1, [][]int{{2}, {2, 0}, {0, 2}}[i%3]...); !o.Allowed() {
				w.failf("call %d of a key with room was refused: %+v", i, o.Binding())
			}
		}
		if l.stop(); flood.allowed.Load() != 2 || flood.refused.Load() < 100*3*calls {
			w.failf("the flood had %d calls admitted and %d refused", flood.allowed.Load(), flood.refused.Load())
		}
	})
}

func TestCallsInOppositeOrderDoNotKeepRefusingEachOther(t *testing.T) {
	underLoad(t, func(w *world) {
		for range 4 {
			l := newLoad(w, 2, perMinute(someKey(w.rand), 1), perMinute(someKey(w.rand), 1))
			var got tally
			for i, who := range l.fleet {
				w.calls.Go(func() {
					if l.ask(context.Background(), who, 1, i, 1-i).Allowed() {
						got.allowed.Add(1)
					}
				})
			}
			if w.finish("a call", w.calls.Wait); got.allowed.Load() != 1 {
				w.failf("%d of two calls got the room for one", got.allowed.Load())
			}
			for _, who := range l.fleet {
				w.must("Close", w.beginClose(who, time.Second)())
			}
		}
	})
}

func TestWaitKeepsEveryWindowWithinItsMaxAndServesAllServers(t *testing.T) {
	underLoad(t, func(w *world) {
		const most, windows = 6, 5
		l := newLoad(w, 3, &plan{"upstream", limit.Config{Rules: []limit.Rule{{Max: most, Window: time.Second}}}})
		ctx, cancel := context.WithTimeout(context.Background(), windows*time.Second)
		defer cancel()
		var returned []time.Time
		served := make(map[*server]int)
		for _, who := range slices.Repeat(l.fleet, 2) {
			w.calls.Go(func() {
				for l.wait(ctx, who, 1, 0).Allowed() {
					w.locked(func() { returned, served[who] = append(returned, time.Now()), served[who]+1 })
				}
			})
		}
		l.stop()
		for i := most; i < len(returned); i++ {
			if took := returned[i].Sub(returned[i-most]); took < time.Second {
				w.failf("%d calls returned within %v", most+1, took)
			}
		}
		for _, who := range l.fleet {
			if len(returned) < most*(windows-1) || served[who] < len(returned)/len(l.fleet)/2 {
				w.failf("%s had %d of %d admissions in %d windows", who, served[who], len(returned), windows)
			}
		}
	})
}
