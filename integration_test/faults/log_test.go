package faults_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/limit"
)

// requireTotal looks for the line that ends a trouble.
func (b *logBuffer) requireTotal(t *testing.T, total int64) {
	t.Helper()
	require.True(t, slices.ContainsFunc(b.lines(), func(line string) bool {
		fields := strings.Fields(line)
		return slices.Contains(fields, "level=INFO") && slices.Contains(fields, "total="+strconv.FormatInt(total, 10))
	}), "no line gives a total of %d", total)
}

func TestLossIsLoggedWithItsTotal(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t)
	w := newWriter(t, server.Client(), byHand)
	for shard, hits := range []int64{405, 4795} {
		require.NoError(t, w.Add(keys[keyIn(shard)], hits))
		flush(t, w)
		for before := w.Stats().Lost; w.Stats().Lost == before; flush(t, w) {
			require.Less(t, w.Stats().Resent, 100*hits, "repair never gives up")
			server.Do("del", bucketsOf(t, server, shard)[0])
		}
	}
	require.EqualValues(t, 5200, w.Stats().Lost)
	require.NoError(t, w.Close(t.Context()))
	w.log.requireTotal(t, 5200)
}

// decideWithoutRedis makes one exact decision and then so many in an outage, which it ends.
func decideWithoutRedis(t *testing.T, decisions int) writer {
	proxy := harness.NewProxy(t, harness.Redis(t).Addr())
	l := newLimiter(t, newWriter(t, proxy.Client(), aggregator.Config{}), 1000, limit.Share)
	flush(t, l.writer)
	require.False(t, l.allow("k").Degraded)
	proxy.Cut()
	for range decisions {
		require.True(t, l.allow("k").Degraded)
	}
	proxy.Restore()
	flush(t, l.writer)
	return l.writer
}

func TestDegradedDecisionsAreLoggedWithTheirTotal(t *testing.T) {
	t.Parallel()
	w := decideWithoutRedis(t, 37)
	require.NoError(t, w.Close(t.Context()))
	require.Contains(t, strings.Join(w.log.lines(), ""), logDegraded)
	w.log.requireTotal(t, 37)
}

// evictOthersHits has Redis evict what a writer left behind, and returns another
// that saw it happen and lost nothing of its own.
func evictOthersHits(t *testing.T, server *harness.Server) writer {
	exits, stays := newWriter(t, server.Client(), byHand), newWriter(t, server.Client(), aggregator.Config{})
	for _, key := range keys {
		exits.Hit(key)
	}
	require.NoError(t, exits.Close(t.Context()))
	flush(t, stays)
	time.Sleep(time.Second) // it counts evictions from its first look, which Flush need not wait for
	server.Do("config", "set", "maxmemory", 1)
	harness.Await(t, "Redis to evict", func() error {
		return expect(server.Info("Stats", "evicted_keys") != "0", "it has not")
	})
	server.Do("config", "set", "maxmemory", "1gb")
	return stays
}

func TestEvictionIsLogged(t *testing.T) {
	t.Parallel()
	evictOthersHits(t, harness.Redis(t, "--maxmemory", "1gb", "--maxmemory-policy", "volatile-lru")).log.await(t, logEvicting)
}
