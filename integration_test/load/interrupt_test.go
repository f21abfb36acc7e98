package load_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/limit"
)

func TestCloseStoresJustWhatWaitingCallsAdmit(t *testing.T) {
	t.Parallel()
	const most, calls, roundTrip = 11, 30, 60 * time.Millisecond
	addr := harness.Redis(t).Addr()
	for name, tc := range map[string]struct {
		keys                int
		closeAfter, timeout time.Duration
	}{
		"as they start":       {keys: calls},
		"while they queue":    {keys: calls, closeAfter: roundTrip / 4},
		"while they are sent": {keys: calls, closeAfter: roundTrip * 3 / 2},
		"as they time out":    {keys: calls, closeAfter: roundTrip / 4, timeout: roundTrip * 3 / 2},
		"as they are refused": {keys: 1, closeAfter: roundTrip / 4},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, roundTrip, addr)
			rdb := f.Client(addr)
			c := f.start(rdb, aggregator.Config{Name: f.name})
			l := newLimiter(t, c, limit.Config{Rules: perMinute(most).Rules, Timeout: tc.timeout})
			var admitted atomic.Int64
			c.Hit("first") // Redis learns the script
			admitted.Add(1)
			require.NoError(t, c.Flush(t.Context()))

			var callers sync.WaitGroup
			for i := range calls {
				callers.Go(func() {
					if d, err := l.Allow(t.Context(), numbered(i%tc.keys), 1); err != nil {
						assert.ErrorIs(t, err, aggregator.ErrClosed)
					} else if d.Allowed {
						admitted.Add(1)
					}
				})
				if i == 0 {
					time.Sleep(roundTrip / 10) // the rest arrive while its trip is under way
				}
			}
			time.Sleep(tc.closeAfter)
			require.NoError(t, c.Close(t.Context()))
			require.NoError(t, rdb.Close()) // as a program does next
			callers.Wait()

			stored, err := f.reader().Total(t.Context(), time.Minute)
			require.NoError(t, err)
			assert.Equal(t, admitted.Load(), stored, "in Redis")
			assert.Equal(t, admitted.Load(), c.Stats().Stored, "Stored")
			assert.Zero(t, c.Stats().Pending, "Pending")
			for _, key := range []string{numbered(0), "new"} {
				_, err = l.Allow(t.Context(), key, 1)
				require.ErrorIs(t, err, aggregator.ErrClosed)
			}
		})
	}
}

func TestCancelledCallIsTakenBackWithoutAFlush(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	proxy := harness.NewProxy(t, f.addrs[0])
	c := f.start(proxy.Client(), aggregator.Config{Name: f.name, FlushInterval: time.Minute})
	cfg := perMinute(10)
	cfg.Timeout = harness.Patience
	l := newLimiter(t, c, cfg)
	require.NoError(t, c.Flush(t.Context()))
	reader := f.reader()

	proxy.HoldReplies()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() {
		_, err := l.Allow(ctx, "k", 1)
		done <- err
	}()
	awaitCount(t, reader, "k", 1)
	cancel()
	require.ErrorIs(t, <-done, context.Canceled)
	proxy.Release()
	awaitCount(t, reader, "k", 0)
}
