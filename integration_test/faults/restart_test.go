package faults_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

func TestShortRetentionRepairsForTheLongest(t *testing.T) {
	t.Parallel()
	server, clock := harness.Redis(t), harness.NewClock(time.Now())
	proxy := harness.NewProxy(t, server.Addr())
	long := newWriter(t, proxy.Client(), aggregator.Config{Retention: time.Hour, TestClock: clock.Now})
	flush(t, long)
	short := newWriter(t, server.Client(), aggregator.Config{Retention: time.Minute, TestClock: clock.Now})
	require.NoError(t, short.Add("k", 9))
	flush(t, short)
	clock.Advance(window / 2)
	flush(t, long, short)

	proxy.Cut()
	restart(server)
	admin := server.Client()
	harness.Await(t, "the short Retention to be back first", func() error {
		return expect(admin.DBSize(t.Context()).Val() > 0, "Redis is empty")
	})
	time.Sleep(2 * time.Second) // it has time to let go of what it thinks too old
	proxy.Restore()
	flush(t, long, short)

	count, err := long.Count(t.Context(), "k", time.Hour)
	require.NoError(t, err)
	require.EqualValues(t, 9, count, "%+v", short.Stats())
	require.Zero(t, short.Stats().Lost)
}

func TestRepairOutlastsAnyNumberOfRestarts(t *testing.T) {
	t.Parallel()
	for label, snapshot := range map[string]bool{"empty": false, "from an old snapshot": true} {
		t.Run(label, func(t *testing.T) {
			server := harness.Redis(t)
			// The clock keeps every hit in one bucket.
			w := newWriter(t, server.Client(), aggregator.Config{TestClock: harness.NewClock(time.Now()).Now})
			w.Hit("k")
			flush(t, w)
			if snapshot {
				server.Do("save")
			}
			for restarts := range int64(5) {
				w.Hit("k")
				flush(t, w)
				restart(server)
				flush(t, w)
				require.Zero(t, w.Stats().Lost, "after %d restarts", restarts+1)
				awaitCount(t, w, "k", restarts+2)
			}
		})
	}
}
