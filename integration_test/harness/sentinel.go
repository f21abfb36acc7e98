package harness

import (
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"
)

const masterName = "primary"

// SentinelSet is a primary and a replica, watched by one sentinel.
type SentinelSet struct {
	t                 testing.TB
	primary, sentinel *Server
}

// Sentinel starts a set, and waits until it is able to fail over.
func Sentinel(t testing.TB) *SentinelSet {
	t.Helper()
	s := &SentinelSet{t: t, primary: Redis(t)}
	Redis(t, "--replicaof", host, s.primary.port).awaitSync()
	s.sentinel = startServer(t, fmt.Sprintf(`sentinel monitor %[1]s %s %s 1
sentinel down-after-milliseconds %[1]s 2000
sentinel failover-timeout %[1]s 5000
`, masterName, host, s.primary.port), "--sentinel")

	watcher := closeWithTest(t, redis.NewSentinelClient(&redis.Options{Addr: s.sentinel.Addr()}))
	Await(t, "the sentinel to find the replica", func() error {
		replicas, err := watcher.Replicas(t.Context(), masterName).Result()
		if len(replicas) == 0 || replicas[0]["master-link-status"] != "ok" {
			return fmt.Errorf("it lists %v (error: %w)", replicas, err)
		}
		return nil
	})
	return s
}

// Primary returns the server that began as the primary.
func (s *SentinelSet) Primary() *Server { return s.primary }

// Addrs returns the addresses of the sentinels.
func (s *SentinelSet) Addrs() []string { return []string{s.sentinel.Addr()} }

// MasterName returns the name by which the sentinels know the set.
func (s *SentinelSet) MasterName() string { return masterName }

// Client returns a new client with default options, which follows the primary.
func (s *SentinelSet) Client() *redis.Client {
	return closeWithTest(s.t, redis.NewFailoverClient(&redis.FailoverOptions{MasterName: masterName, SentinelAddrs: s.Addrs()}))
}
