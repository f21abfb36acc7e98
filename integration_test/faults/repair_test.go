package faults_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

// byHand leaves the flushing, and so the order of repair, to the test.
var byHand = aggregator.Config{FlushInterval: time.Hour}

func TestIdleWriterRepairsUnasked(t *testing.T) {
	t.Parallel()
	for fault, forget := range map[string]func(*testing.T, *harness.Server){
		"restart": func(_ *testing.T, server *harness.Server) { restart(server) },
		// The registry survives this one, so only the marks can tell.
		"one old bucket gone": func(t *testing.T, server *harness.Server) { server.Do("del", bucketsOf(t, server, 1)[0]) },
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			server := harness.Redis(t)
			w, reader := newWriter(t, server.Client(), aggregator.Config{}), newWriter(t, server.Client(), aggregator.Config{})
			key := keys[keyIn(1)]
			for age := 4; age >= 0; age-- {
				require.NoError(t, w.AddAt(key, 10, w.Now().Add(-time.Duration(age)*time.Minute)))
				flush(t, w)
			}
			forget(t, server)
			w.log.await(t, logResent)
			awaitCount(t, reader, key, 50)
			require.Zero(t, w.Stats().Lost)
		})
	}
}

func TestCloseRepairs(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t)
	w := newWriter(t, server.Client(), byHand)
	require.NoError(t, w.Add("k", 42))
	flush(t, w)
	server.Kill()
	require.ErrorIs(t, w.Close(t.Context()), aggregator.ErrUnavailable, "it cannot know that Redis still has the hits")
	server.Start()
	harness.Await(t, "Close", func() error { return w.Close(t.Context()) })
	awaitCount(t, newWriter(t, server.Client(), byHand), "k", 42)
}

func TestRepairGivesUpAtTheThirdRollback(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t)
	w := newWriter(t, server.Client(), byHand)
	key := keys[keyIn(1)]
	require.NoError(t, w.Add(key, 5))
	flush(t, w)
	for _, want := range []int64{5, 5, 0} {
		server.Do("del", bucketsOf(t, server, 1)[0])
		flush(t, w)
		awaitCount(t, w, key, want)
		require.Equal(t, 5-want, w.Stats().Lost)
	}
}

func TestResetHoldsThroughRepair(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name     string
		snapshot bool
		order    [3]int // of repair; writers 1 and 2 both reset
	}{
		{"empty and hits first", false, [3]int{0, 1, 2}},
		{"empty and resets first", false, [3]int{2, 1, 0}},
		{"snapshot from before the resets", true, [3]int{1, 0, 2}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			server := harness.Redis(t)
			var writers []writer
			for range c.order {
				w := newWriter(t, server.Client(), byHand)
				require.NoError(t, w.Add("k", 100))
				require.NoError(t, w.AddAt("k", 10, w.Now().Add(-lateness)))
				require.NoError(t, w.Add("other", 1))
				writers = append(writers, w)
			}
			flush(t, writers...)
			if c.snapshot {
				server.Do("save")
			}
			var resets sync.WaitGroup
			for _, w := range writers[1:] {
				resets.Go(func() { assert.NoError(t, w.Reset(t.Context(), "k")) })
			}
			resets.Wait()
			require.NoError(t, writers[0].Add("k", 7))
			flush(t, writers...)

			restart(server)
			for _, i := range c.order {
				flush(t, writers[i])
			}
			reader := newWriter(t, server.Client(), byHand)
			counts, err := reader.Counts(t.Context(), []string{"k", "other"}, window)
			require.NoError(t, err)
			require.Equal(t, []int64{7, 3}, counts)
			total, err := reader.Total(t.Context(), window)
			require.NoError(t, err)
			require.EqualValues(t, 10, total)
		})
	}
}

// Only the server that made a write can make it again.
func TestRollbackTakesWhatAnExitedServerWrote(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t)
	stays, exits := newWriter(t, server.Client(), byHand), newWriter(t, server.Client(), byHand)
	require.NoError(t, stays.Add("reset", 5))
	flush(t, stays)
	require.NoError(t, exits.Reset(t.Context(), "reset"))
	exits.Hit("hit")
	require.NoError(t, exits.Close(t.Context()))

	restart(server)
	flush(t, stays)
	counts, err := stays.Counts(t.Context(), []string{"reset", "hit"}, window)
	require.NoError(t, err)
	require.Equal(t, []int64{5, 0}, counts)
	require.Zero(t, stays.Stats().Lost)
}
