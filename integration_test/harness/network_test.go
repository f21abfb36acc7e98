package harness_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

func TestNetworkDelaysEachRoundTripOnce(t *testing.T) {
	const roundTrip, callers = 200 * time.Millisecond, 8
	ctx, network := t.Context(), harness.NewNetwork(t, 0)
	rdb := network.Client(harness.Redis(t).Addr()).(*redis.Client)
	var conns []*redis.Conn
	for range callers {
		conn := rdb.Conn()
		require.NoError(t, conn.Ping(ctx).Err())
		conns = append(conns, conn)
	}
	network.SetRoundTrip(roundTrip)

	began, before := time.Now(), network.RoundTrips()
	var running sync.WaitGroup
	for _, conn := range conns {
		running.Go(func() {
			for range 2 {
				pipe := conn.Pipeline()
				for range 100 {
					pipe.Incr(ctx, "n")
				}
				_, err := pipe.Exec(ctx)
				assert.NoError(t, err)
			}
		})
	}
	running.Wait()
	assert.GreaterOrEqual(t, time.Since(began), 2*roundTrip)
	assert.InDelta(t, 2.5, network.RoundTrips()-before, 0.5, "two, or three if a caller started late")
	assert.Equal(t, "1600", conns[0].Get(ctx, "n").Val())
}

func TestNetworkPausesAndFallsSilent(t *testing.T) {
	server, network := harness.Redis(t), harness.NewNetwork(t, 0)
	direct := server.Client()
	rdb := network.Attach(redis.NewClient(&redis.Options{Addr: server.Addr(), ContextTimeoutEnabled: true, MaxRetries: -1}))
	defer rdb.Close()
	require.NoError(t, rdb.Incr(t.Context(), "n").Err())

	resume, done := network.Pause(), make(chan error)
	go func() { done <- rdb.Incr(t.Context(), "n").Err() }()
	time.Sleep(100 * time.Millisecond)
	require.Equal(t, "1", direct.Get(t.Context(), "n").Val())
	resume()
	require.NoError(t, <-done)

	network.SilenceOpenConnections()
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	require.Error(t, rdb.Incr(brief, "n").Err())
	require.Equal(t, "2", rdb.Get(t.Context(), "n").Val(), "on a new connection")
}
