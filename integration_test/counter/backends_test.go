// Package counter_test holds package aggregator to its documented behaviour.
// One suite runs on every kind of Redis.
package counter_test

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"github.com/stretchr/testify/suite"

	"github.com/hitring/hitring/integration_test/harness"
)

func TestMain(m *testing.M) {
	logging.Disable() // go-redis would report every fault that the tests cause
	m.Run()
}

func TestCounter(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, b backend) { suite.Run(t, &counterSuite{backend: b}) })
}

func onEachBackend(t *testing.T, run func(*testing.T, backend)) {
	// The suites mostly wait, so they run at once, which t.Parallel would allow them
	// only with a core for each.
	var wg sync.WaitGroup
	for name, start := range map[string]func(*testing.T) backend{
		"miniredis": startMiniredis,
		"redis":     startRedis,
		"cluster":   startCluster,
		"container": startContainer,
	} {
		wg.Go(func() {
			t.Run(name, func(t *testing.T) { run(t, start(t)) })
		})
	}
	wg.Wait()
}

// backend is a running Redis: one server, or the primaries of a cluster.
type backend struct {
	addrs []string
	mini  *miniredis.Miniredis // nil for a real server
}

func startMiniredis(t *testing.T) backend {
	mini := miniredis.RunT(t)
	return backend{addrs: []string{mini.Addr()}, mini: mini}
}

func startRedis(t *testing.T) backend { return backend{addrs: []string{harness.Redis(t).Addr()}} }

func startCluster(t *testing.T) backend { return backend{addrs: harness.Cluster(t, 3, 0).Addrs()} }

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

// connect returns a client with default options. A nil dial goes straight to
// the servers. The hooks see each server's traffic by itself.
func (b backend) connect(t *testing.T, dial dialer, hooks ...redis.Hook) redis.UniversalClient {
	rdb := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: b.addrs, Dialer: dial})
	for _, hook := range hooks {
		harness.AddNodeHook(rdb, hook)
	}
	t.Cleanup(func() { _ = rdb.Close() }) // a test may have closed it already
	return rdb
}

// nodes returns a client for each server.
func (b backend) nodes(t *testing.T) []redis.UniversalClient {
	nodes := make([]redis.UniversalClient, len(b.addrs))
	for i, addr := range b.addrs {
		nodes[i] = backend{addrs: []string{addr}}.connect(t, nil)
	}
	return nodes
}

// setFull makes the servers refuse writes for lack of memory, or take them again.
func (b backend) setFull(t *testing.T, full bool) {
	maxmemory, reply := "0", ""
	if full {
		maxmemory, reply = "1", "OOM command not allowed when used memory > 'maxmemory'."
	}
	if b.mini != nil {
		b.mini.SetError(reply)
		return
	}
	for _, node := range b.nodes(t) {
		require.NoError(t, node.ConfigSet(t.Context(), "maxmemory", maxmemory).Err())
	}
}
