package harness

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Network is a TCP proxy that puts distance between clients and any number of
// servers. It delays bytes by half a round trip each way, and reads on while they
// travel, so pipelines, concurrent connections and throughput work as on a real link.
type Network struct {
	t     testing.TB
	ended context.Context
	lines sync.WaitGroup

	mu        sync.Mutex
	roundTrip time.Duration
	flowing   chan struct{} // closed unless the Network is paused
	era       int           // connections from an earlier one are silent
	trips     int
}

// NewNetwork returns a Network with that round trip, which lasts until the test's
// later cleanups have run.
func NewNetwork(t testing.TB, roundTrip time.Duration) *Network {
	ended, end := context.WithCancel(context.Background())
	n := &Network{t: t, ended: ended, roundTrip: roundTrip, flowing: make(chan struct{})}
	close(n.flowing)
	t.Cleanup(func() {
		n.mu.Lock()
		end()
		n.mu.Unlock()
		n.lines.Wait()
	})
	return n
}

// Client returns a new client with default options: of one server for one
// address, and of a cluster for several.
func (n *Network) Client(addrs ...string) redis.UniversalClient {
	return closeWithTest(n.t, redis.NewUniversalClient(&redis.UniversalOptions{Addrs: addrs, Dialer: n.Dial}))
}

// Dial suits the Dialer option of any go-redis client.
func (n *Network) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	return n.after(new(net.Dialer).DialContext)(ctx, network, addr)
}

// Attach puts a client that has not yet connected on the Network, on top of
// whatever Dialer it has.
func (n *Network) Attach(rdb redis.UniversalClient) redis.UniversalClient {
	AddNodeHook(rdb, dialHook(n.after))
	return rdb
}

// SetRoundTrip changes the delay of whatever is sent from now on.
func (n *Network) SetRoundTrip(d time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.roundTrip = d
}

// Pause holds all traffic, both ways, until resume is called. Nothing is lost.
func (n *Network) Pause() (resume func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	flowing := make(chan struct{})
	n.flowing = flowing
	return func() { close(flowing) }
}

// SilenceOpenConnections is a firewall that has lost its table: connections that
// exist stay open and never carry another byte, and new ones work.
func (n *Network) SilenceOpenConnections() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.era++
}

// RoundTrips returns the length of the longest chain of requests so far in which
// each was sent after the reply to the one before. Trips that overlap count once.
// So its rise says how many round trips a call waited for, on a machine of any speed.
func (n *Network) RoundTrips() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.trips
}

func (n *Network) after(dial redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		server, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return n.carry(server)
	}
}

// AddNodeHook adds a hook that sees each server's traffic by itself, to a client
// that has not yet connected.
func AddNodeHook(rdb redis.UniversalClient, hook redis.Hook) {
	if cluster, ok := rdb.(*redis.ClusterClient); ok {
		cluster.OnNewNode(func(node *redis.Client) { node.AddHook(hook) })
	} else {
		rdb.AddHook(hook)
	}
}

type dialHook func(next redis.DialHook) redis.DialHook

func (h dialHook) DialHook(next redis.DialHook) redis.DialHook { return h(next) }

func (dialHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (dialHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
