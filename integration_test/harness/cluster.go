package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

const clusterSlots = 16384

// ClusterSet is a Redis Cluster.
type ClusterSet struct {
	t     testing.TB
	nodes []*Server
}

// Cluster starts primaries that split the slots evenly, each with that many
// replicas, and waits until all agree. Every node's command line gets args.
func Cluster(t testing.TB, primaries, replicas int, args ...string) *ClusterSet {
	t.Helper()
	c := &ClusterSet{t: t}
	var busPorts []string
	for i := range primaries * (1 + replicas) {
		busPorts = append(busPorts, FreePort(t))
		node := Redis(t, slices.Concat([]string{
			"--cluster-enabled", "yes", "--cluster-port", busPorts[i], "--cluster-node-timeout", "3000",
			"--cluster-require-full-coverage", "no", "--cluster-replica-validity-factor", "0",
			"--cluster-allow-replica-migration", "no", "--repl-ping-replica-period", "1",
		}, args)...)
		node.Do("cluster", "set-config-epoch", i+1)
		if i < primaries {
			node.Do("cluster", "addslotsrange", clusterSlots*i/primaries, clusterSlots*(i+1)/primaries-1)
		}
		for j, earlier := range c.nodes {
			node.Do("cluster", "meet", host, earlier.port, busPorts[j])
		}
		c.nodes = append(c.nodes, node)
	}
	for i, replica := range c.nodes[primaries:] {
		Await(t, "a replica to meet its primary", func() error {
			return replica.admin.ClusterReplicate(t.Context(), c.nodes[i%primaries].NodeID()).Err()
		})
	}
	for _, replica := range c.nodes[primaries:] {
		replica.awaitSync()
	}
	for _, node := range c.nodes {
		Await(t, "the cluster to form", func() error { return c.seenWholeBy(node) })
	}
	return c
}

func (c *ClusterSet) seenWholeBy(node *Server) error {
	info := node.admin.ClusterInfo(c.t.Context()).Val()
	serving := 0
	//nolint:staticcheck // go-redis routes by CLUSTER SLOTS, so that is the view to wait for
	for _, slots := range node.admin.ClusterSlots(c.t.Context()).Val() {
		serving += len(slots.Nodes)
	}
	if serving != len(c.nodes) || !strings.Contains(info, "cluster_state:ok") {
		return fmt.Errorf("%s sees %d of %d nodes:\n%s", node.Addr(), serving, len(c.nodes), info)
	}
	return nil
}

// Nodes returns the primaries in slot order, and then the replicas. The replica
// at index i began as that of the primary at i modulo the number of primaries.
func (c *ClusterSet) Nodes() []*Server { return c.nodes }

// Addrs returns the addresses of Nodes.
func (c *ClusterSet) Addrs() []string { return addrs(c.nodes) }

// Client returns a new client with default options.
func (c *ClusterSet) Client() *redis.ClusterClient {
	return closeWithTest(c.t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: c.Addrs()}))
}

// NodeID returns the name by which its cluster knows the server.
func (s *Server) NodeID() string { return s.admin.ClusterMyID(s.t.Context()).Val() }

// awaitSync waits until a replica has loaded its primary's data and follows it.
func (s *Server) awaitSync() {
	s.t.Helper()
	Await(s.t, "a replica to sync", func() error {
		if link := s.Info("Replication", "master_link_status"); link != "up" {
			return fmt.Errorf("the link of %s is %q", s.Addr(), link)
		}
		return nil
	})
}
