package limits

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

var suite = []struct {
	name string
	run  func(*testing.T, backend)
	slow bool // at a distance
}{
	{"calls at once", callsAtOnce, false},
	{"a flush after each call", flushAfterEachCall, true},
	{"a large refusal", largeRefusal, false},
	{"Retry-After", retryAfter, false},
	{"client addresses", clientAddresses, true},
	{"streams and upgrades", streamsAndUpgrades, false},
	{"short windows", shortWindows, true},
	{"calendar periods", calendarPeriods, true},
	{"either side of midnight", eitherSideOfMidnight, true},
	{"limits that nothing fits", nothingFits, false},
	{"a change of plan", changeOfPlan, true},
	{"a user's and a shared limit", userAndShared, true},
	{"an adjusted cost", adjustedCost, false},
	{"wrong passwords", wrongPasswords, false},
	{"a long rule through a deploy", longRuleThroughADeploy, true},
	{"a burst", bursts, true},
	{"real traffic, 10 in 1 min", func(t *testing.T, b backend) { realTraffic(t, b, 10, 1755) }, true},
	{"real traffic, 60 in 1 min", func(t *testing.T, b backend) { realTraffic(t, b, 60, 297) }, true},
}

func runSuite(t *testing.T, b backend) {
	for _, test := range suite {
		if test.slow && b.strained && !harness.Full() {
			continue
		}
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			test.run(t, b)
		})
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	onEachBackend(t, runSuite)
}

func TestLimitsUnderStrain(t *testing.T) {
	t.Parallel()
	if !harness.Full() {
		runSuite(t, single(t, harness.Redis(t).Addr()).underStrain(t))
		return
	}
	onEachBackend(t, func(t *testing.T, b backend) { runSuite(t, b.underStrain(t)) })
}

func callsAtOnce(t *testing.T, b backend) {
	f := newFleet(t, b, 5, perMinute(25))
	var (
		passed  atomic.Int64
		callers sync.WaitGroup
		start   = make(chan struct{})
	)
	for i := range 50 {
		callers.Go(func() {
			<-start
			d, err := f.servers[i%5].Allow(t.Context(), key, 1)
			if assert.NoError(t, err) && d.Allowed {
				passed.Add(1)
			}
		})
	}
	close(start)
	callers.Wait()
	assert.EqualValues(t, 25, passed.Load())
	f.requireStored(25)
}

func flushAfterEachCall(t *testing.T, b backend) {
	f := newFleet(t, b, 2, perMinute(10))
	for i := range 20 {
		assert.Equal(t, i < 10, f.allow(i, key, 1).Allowed, "call %d", i+1)
		f.flush()
	}
	f.requireStored(10)
}

func largeRefusal(t *testing.T, b backend) {
	f := newFleet(t, b, 3, perMinute(20))
	require.True(t, f.allow(0, key, 15).Allowed)
	refusal := f.allow(1, key, 10)
	assert.False(t, refusal.Allowed)
	assert.EqualValues(t, 5, refusal.Remaining)
	assert.True(t, f.allow(2, key, 1).Allowed, "on another server")
	assert.True(t, f.allow(1, key, 1).Allowed, "on the same server")
	f.requireStored(17)
}

func realTraffic(t *testing.T, b backend, most int64, wantRefused int) {
	trace := harness.Trace(t)
	slices.SortStableFunc(trace, func(a, b harness.Request) int { return cmp.Compare(a.Second, b.Second) })
	f := newFleet(t, b, 0, perMinute(most))
	f.clock.Set(time.Unix(trace[0].Second, 0))
	for range 3 {
		f.add(b.client())
	}
	refused := 0
	for i, r := range trace {
		f.clock.Set(time.Unix(r.Second, 0))
		if !f.allow(i, r.Client, 1).Allowed {
			refused++
		}
	}
	assert.Equal(t, wantRefused, refused)
}
