package limits

import (
	"context"
	"flag"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/limit"
)

var burstSlack = flag.Float64("slack", 0.05, "the Slack of the bursts that have some")

const (
	burstMax     = 1000
	burstCalls   = 100 * burstMax
	burstServers = 10
	burstCallers = 4 // on each server

	// Each call moves the clock, so a burst takes 10 s of it. The first second
	// has as many calls as Max, so the room runs out just as that second ends.
	earlyCalls = burstMax * 3 / 2
	earlyTick  = time.Second / burstMax
	lateTick   = 8500 * time.Millisecond / (burstCalls - earlyCalls)
)

// scenario is one way to send a hundred times Max at one key.
type scenario struct {
	slack    float64
	edge     time.Duration // since a minute's start; Max is reached about here
	realTime bool          // run on Redis's clock, and so with no edge
	faulty   bool
	joining  int // how many of the servers start in mid-burst
}

func bursts(t *testing.T, b backend) {
	for _, slack := range []float64{0, *burstSlack} {
		for name, sc := range map[string]scenario{
			"second's end": {slack: slack, edge: 30 * time.Second},
			"minute's end": {slack: slack, edge: time.Minute},
			"faulty proxy": {slack: slack, edge: time.Minute, faulty: true},
			"joining":      {slack: slack, edge: time.Minute, joining: 9},
		} {
			t.Run(fmt.Sprintf("slack %v/%s", slack, name), func(t *testing.T) { sc.run(t, b) })
		}
	}
}

// The bursts above set their own time. This one has the servers' real flushes and beats.
func TestBurstInRealTime(t *testing.T) {
	t.Parallel()
	scenario{slack: *burstSlack, faulty: true, realTime: true}.run(t, single(t, harness.Redis(t).Addr()))
}

func (sc scenario) run(t *testing.T, b backend) {
	cfg := perMinute(burstMax)
	cfg.Slack, cfg.OnOutage = sc.slack, limit.Deny // what another policy admits is outside the bound
	f := newFleet(t, b, 0, cfg)
	f.clock.Set(epoch.Add(sc.edge - 6*time.Second))
	if sc.realTime {
		f.now = nil
	}
	var proxies []*harness.Proxy
	for range burstServers - sc.joining {
		if sc.faulty {
			rdb, more := b.faulty()
			proxies = append(proxies, more...)
			f.add(rdb)
		} else {
			f.add(b.client())
		}
	}
	f.warm(epoch.Add(sc.edge - time.Second))
	for range sc.joining {
		f.addCounter(b.client())
	}
	for seed, p := range proxies {
		p.Scramble(uint64(seed), 0.1)
	}

	got := f.burst(sc.joining)

	faults := 0
	for _, p := range proxies {
		faults += p.Caught()
		p.Restore()
		p.Replay()
	}
	t.Logf("admitted %d of Max %d, %d of them from memory; %d faults, %d degraded",
		got.admitted.Load(), burstMax, got.fromMemory.Load(), faults, got.degraded.Load())
	assert.LessOrEqual(t, got.admitted.Load(), int64(burstMax*(1+sc.slack)))
	assert.GreaterOrEqual(t, got.admitted.Load(), int64(burstMax*99/100))
	assert.Equal(t, sc.faulty, faults > 0)
	assert.Equal(t, sc.slack > 0, got.fromMemory.Load() > 0)
	f.requireStored(got.admitted.Load())
}

// warm moves the clock to until, and waits for every server to have its slack.
func (f *fleet) warm(until time.Time) {
	f.flush()
	f.clock.Set(until)
	f.flush()
	if int(f.cfg.Slack*burstMax) < len(f.servers) {
		return
	}
	for i, s := range f.servers {
		harness.Await(f.t, "a decision from memory", func() error {
			f.allow(i, "warm-up", 0)
			_, err := s.Allow(ended, "warm-up", 0)
			return err
		})
	}
}

type outcome struct {
	admitted, fromMemory, degraded atomic.Int64
}

// burst makes burstCalls calls. The last servers join one by one while there is still room.
func (f *fleet) burst(joining int) *outcome {
	var (
		got     outcome
		calls   atomic.Int64
		callers sync.WaitGroup
	)
	starts := make(map[int64]*server) // by the call at which each joins
	for i, s := range f.servers[len(f.servers)-joining:] {
		starts[int64((i+1)*burstMax/(joining+1))] = s
	}
	var start func(*server)
	start = func(s *server) {
		for range burstCallers {
			callers.Go(func() {
				for call := calls.Add(1); call <= burstCalls; call = calls.Add(1) {
					if newcomer := starts[call]; newcomer != nil && assert.NoError(f.t, newcomer.join(f.cfg)) {
						start(newcomer)
					}
					if call <= earlyCalls {
						f.clock.Advance(earlyTick)
					} else {
						f.clock.Advance(lateTick)
					}
					f.call(s, &got)
				}
			})
		}
	}
	for _, s := range f.servers[:len(f.servers)-joining] {
		start(s)
	}
	callers.Wait()
	return &got
}

// call tries first with a context that has ended, with which only memory can decide.
func (f *fleet) call(s *server, got *outcome) {
	d, err := s.Allow(ended, key, 1)
	if err != nil {
		d, err = s.Allow(f.t.Context(), key, 1)
	} else if d.Allowed {
		got.fromMemory.Add(1)
	}
	if err != nil {
		f.t.Error(err)
	}
	if d.Allowed {
		got.admitted.Add(1)
	}
	if d.Degraded {
		got.degraded.Add(1)
	}
}

// ended is a context that is over.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()
