package faults_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

const (
	fleetSize = 3
	keyCount  = 200

	// A writer makes one burst of hits in each pause. Its share goes into the first
	// leastBursts. Later ones are small, so a slow fault costs time but little CPU.
	pause       = 20 * time.Millisecond
	leastBursts = 150
	flowBursts  = 10
	smallBurst  = 50

	// lateness spreads some hits over older buckets, which repair must find too.
	lateness = 2 * time.Minute
)

var keys = func() (all []string) {
	for i := range keyCount {
		all = append(all, "key-"+strconv.Itoa(i))
	}
	return all
}()

// traffic is what a fleet is given.
type traffic struct {
	hits     int  // at the least
	strained bool // the writers are far from Redis, and each keeps a limiter busy on its Counter
}

// fleet is writers under steady traffic, and the truth about what they were given.
//
// A hit enters the tally before its Counter, and the watcher reads a count
// before the tally. So a count above the tally is a fault at any instant.
type fleet struct {
	t       *testing.T
	writers []writer
	reader  writer // makes no hits, so it sees only what is in Redis
	tally   [keyCount]atomic.Int64

	bursts [fleetSize]atomic.Int64
	checks atomic.Int64 // readings that the watcher has compared
	busy   []*harness.BusyLimiter
	stop   func()
}

// startFleet gives each writer a client of its own, and starts the traffic.
func startFleet[C redis.UniversalClient](t *testing.T, connect func() C, cfg aggregator.Config, load traffic) *fleet {
	t.Helper()
	f := &fleet{t: t, reader: newWriter(t, connect(), aggregator.Config{FlushInterval: time.Second})}
	network := harness.NewNetwork(t, harness.StrainRoundTrip)
	for range fleetSize {
		rdb := connect()
		if load.strained {
			network.Attach(rdb)
		}
		f.writers = append(f.writers, newWriter(t, rdb, cfg))
	}
	flush(t, f.reader)
	flush(t, f.writers...)

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for i, w := range f.writers {
		if load.strained {
			f.busy = append(f.busy, harness.KeepBusy(t, w.Counter, 4))
		}
		running.Go(func() { f.drive(ctx, i, load.hits/(fleetSize*leastBursts)+1) })
	}
	running.Go(func() { f.watch(ctx) })
	f.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(f.stop)
	f.flow()
	return f
}

func (f *fleet) drive(ctx context.Context, i, burst int) {
	w, r := f.writers[i], random(i)
	for ; ctx.Err() == nil; f.bursts[i].Add(1) {
		if f.bursts[i].Load() == leastBursts {
			burst = smallBurst
		}
		for range burst {
			f.record(r, func(key string) error { return w.Add(key, 1) })
		}
		past := w.Now().Add(-time.Duration(r.Int64N(int64(lateness))))
		f.record(r, func(key string) error { return w.AddAt(key, 1, past) })
		time.Sleep(pause)
	}
}

func (f *fleet) record(r *rand.Rand, add func(key string) error) {
	k := r.IntN(keyCount)
	f.tally[k].Add(1)
	if err := add(keys[k]); errors.Is(err, aggregator.ErrFull) {
		f.tally[k].Add(-1)
	} else if err != nil {
		f.t.Errorf("a hit was refused: %v", err)
	}
}

// watch reads through each writer in turn, since a writer adds its own unflushed
// hits to what Redis has, and must not add any that Redis has already.
func (f *fleet) watch(ctx context.Context) {
	for turn := 0; ctx.Err() == nil; turn++ {
		if counts, err := f.writers[turn%fleetSize].Counts(ctx, keys, window); err == nil {
			if !f.withinTally(counts) {
				return
			}
			f.checks.Add(1)
		}
		time.Sleep(10 * pause)
	}
}

func (f *fleet) withinTally(counts []int64) bool {
	for k, count := range counts {
		if !assert.LessOrEqual(f.t, count, f.tally[k].Load(), "%s is above the tally", keys[k]) {
			return false
		}
	}
	return true
}

// flow lets every writer make some more hits.
func (f *fleet) flow() {
	f.t.Helper()
	var most int64
	for i := range f.bursts {
		most = max(most, f.bursts[i].Load())
	}
	f.awaitBursts(most + flowBursts)
}

func (f *fleet) awaitBursts(n int64) {
	f.t.Helper()
	for i := range f.bursts {
		harness.Await(f.t, "traffic", func() error {
			return expect(f.bursts[i].Load() >= n, "writer %d is short of %d bursts", i, n)
		})
	}
}

// store lets more hits flow, and sees that Redis has acknowledged them.
func (f *fleet) store() {
	f.t.Helper()
	f.flow()
	flush(f.t, f.writers...)
}

// stats adds up the writers' own accounts.
func (f *fleet) stats() (sum aggregator.Stats) {
	for _, w := range f.writers {
		s := w.Stats()
		sum.Accepted += s.Accepted
		sum.Stored += s.Stored
		sum.Lost += s.Lost
		sum.Resent += s.Resent
		sum.FlushErrors += s.FlushErrors
	}
	return sum
}

// awaitOutage waits until every writer has seen and logged a failure.
func (f *fleet) awaitOutage() {
	f.t.Helper()
	for _, w := range f.writers {
		w.log.await(f.t, logOutage)
	}
}

// finish ends the traffic and flushes. It requires that no count is above the
// tally and that Lost explains all that is below, and returns the writers' stats.
func (f *fleet) finish() aggregator.Stats {
	t := f.t
	t.Helper()
	f.flow()
	f.awaitBursts(leastBursts)
	checks := f.checks.Load()
	harness.Await(t, "a reading after the fault", func() error {
		return expect(f.checks.Load() > checks || t.Failed(), "none succeeded")
	})
	f.stop()
	var tallied, counted int64
	all := keys
	for _, busy := range f.busy {
		tallied += busy.Stop()
		all = slices.Concat(keys, busy.Keys) // they all have the same
	}
	flush(t, f.writers...)

	var counts []int64
	harness.Await(t, "the counts", func() (err error) {
		counts, err = f.reader.Counts(t.Context(), all, window)
		return err
	})
	f.withinTally(counts[:keyCount])
	for k := range keys {
		tallied += f.tally[k].Load()
	}
	for _, count := range counts {
		counted += count
	}
	total, err := f.reader.Total(t.Context(), window)
	require.NoError(t, err)
	stats := f.stats()
	t.Logf("tally %d, counted %d, lost %d, resent %d, failed flushes %d, readings under way %d",
		tallied, counted, stats.Lost, stats.Resent, stats.FlushErrors, f.checks.Load())

	require.Equal(t, stats.Lost, tallied-counted, "the shortfall must be Lost")
	require.Equal(t, counted, total, "Total must be the sum of the keys")
	require.Equal(t, stats.Accepted, stats.Stored, "every hit must have been acknowledged once")
	return stats
}

// finishExact is finish where every count must equal its tally.
func (f *fleet) finishExact() aggregator.Stats {
	f.t.Helper()
	stats := f.finish()
	require.Zero(f.t, stats.Lost)
	return stats
}

// finishRepaired is finishExact after a fault that must have cost Redis some hits.
func (f *fleet) finishRepaired() aggregator.Stats {
	f.t.Helper()
	stats := f.finishExact()
	require.Positive(f.t, stats.Resent, "Redis forgot nothing, so repair went untested")
	for _, w := range f.writers {
		if w.Stats().Resent > 0 {
			w.log.await(f.t, logResent)
		}
	}
	return stats
}
