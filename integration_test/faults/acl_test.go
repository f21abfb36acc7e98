package faults_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

const password = "change-me"

var documentedUsers = []string{"hitring-writer", "hitring-reader"}

// documentedRules returns a user's rules from docs/operations.md: those for any
// server, those that a cluster adds, and the rest, which serve a client's options
// or are optional. So the page cannot drift from the test.
func documentedRules(t *testing.T, user string) (always, onCluster, rest []string) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "operations.md"))
	require.NoError(t, err)
	for line := range strings.Lines(string(page)) {
		switch rules, ok := strings.CutPrefix(line, "ACL SETUSER "+user+" "); {
		case !ok:
		case always == nil:
			always = strings.Fields(rules)
		case strings.Contains(rules, "+asking"):
			onCluster = strings.Fields(rules)
		default:
			rest = append(rest, strings.Fields(rules)...)
		}
	}
	require.NotEmpty(t, onCluster)
	return always, onCluster, rest
}

// deployment is servers on which users can be set up and tried.
type deployment struct {
	t         *testing.T
	nodes     []*harness.Server
	clustered bool
	database  int
	readOnly  bool
}

func (d deployment) grant(user string, rules []string) {
	args := []any{"acl", "setuser", user, "reset"}
	for _, rule := range rules {
		args = append(args, rule)
	}
	for _, node := range d.nodes {
		node.Do(args...)
	}
}

func (d deployment) connect(user string) redis.UniversalClient {
	return redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs: []string{d.nodes[0].Addr()}, IsClusterMode: d.clustered, Username: user, Password: password,
		DB: d.database, ReadOnly: d.readOnly,
	})
}

// use starts from empty servers, makes every kind of call as each user, and
// checks the answers.
func (d deployment) use() error {
	for _, node := range d.nodes {
		node.Do("flushall")
		node.Do("script", "flush")
	}
	ctx, cancel := context.WithTimeout(d.t.Context(), harness.Patience)
	defer cancel()
	writing, reading := d.connect("hitring-writer"), d.connect("hitring-reader")
	defer writing.Close()
	defer reading.Close()

	w, err := aggregator.New(writing, aggregator.Config{Name: name, Retention: window, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(d.t, err)
	defer stop(w)
	for _, key := range keys {
		w.Hit(key)
	}
	if err := errors.Join(w.Flush(ctx), w.Reset(ctx, keys[0])); err != nil {
		return err
	}
	r, err := aggregator.Open(ctx, reading, name)
	if err != nil {
		return err
	}
	defer stop(r)
	return errors.Join(query(ctx, w, writing), query(ctx, r, reading), r.Close(ctx), w.Close(ctx), d.left(ctx))
}

func query(ctx context.Context, c *aggregator.Counter, rdb redis.UniversalClient) error {
	total, totalErr := c.Total(ctx, window)
	estimate, estimateErr := c.Estimate(ctx, keys[1], window)
	top, topErr := c.Top(ctx, window, keyCount)
	servers, serversErr := c.Servers(ctx)
	counters, listErr := aggregator.List(ctx, rdb)
	got := []int{int(total), int(estimate.Count), len(top), len(servers), len(counters)}
	return errors.Join(totalErr, estimateErr, topErr, serversErr, listErr,
		expect(slices.Equal(got, []int{keyCount - 1, 1, keyCount - 1, 1, 1}), "the answers are %v", got))
}

// left checks the writes whose failure no call reports: that the writer has left
// the registry, and that the index will expire.
func (d deployment) left(ctx context.Context) error {
	admin := d.connect("default") // has no password, so any will do
	defer admin.Close()
	c, err := aggregator.Open(ctx, admin, name)
	if err != nil {
		return err
	}
	defer stop(c)
	servers, err := c.Servers(ctx)
	ttl := admin.TTL(ctx, "hitring:1:{04s}:counters").Val()
	return errors.Join(err, expect(len(servers) == 0 && ttl > time.Minute, "servers %v, index TTL %v", servers, ttl))
}

func TestDocumentedACLIsEnoughAndNoMore(t *testing.T) {
	t.Parallel()
	t.Run("one server", func(t *testing.T) {
		t.Parallel()
		testACL(deployment{t: t, nodes: []*harness.Server{harness.Redis(t)}})
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		nodes := harness.Cluster(t, 3, 0).Nodes()
		beginMigration(slotOf(shardOnPrimary[1]), nodes[1], nodes[2])
		testACL(deployment{t: t, nodes: nodes, clustered: true})
	})
}

func TestDocumentedACLServesClientOptions(t *testing.T) {
	t.Parallel()
	try := func(d deployment) {
		for _, user := range documentedUsers {
			always, onCluster, rest := documentedRules(d.t, user)
			d.grant(user, slices.Concat(always, onCluster, rest))
		}
		require.NoError(d.t, d.use())
	}
	t.Run("database 2", func(t *testing.T) {
		try(deployment{t: t, nodes: []*harness.Server{harness.Redis(t)}, database: 2})
	})
	t.Run("ReadOnly", func(t *testing.T) {
		try(deployment{t: t, nodes: harness.Cluster(t, 3, 0).Nodes(), clustered: true, readOnly: true})
	})
}

func testACL(d deployment) {
	all, onTrial := map[string][]string{}, map[string][]string{}
	for _, user := range documentedUsers {
		always, onCluster, _ := documentedRules(d.t, user)
		all[user], onTrial[user] = always, always
		if d.clustered {
			all[user], onTrial[user] = slices.Concat(always, onCluster), onCluster
		}
		d.grant(user, all[user])
	}
	require.NoError(d.t, d.use())

	for user, rules := range onTrial {
		for _, rule := range rules {
			if command, ok := strings.CutPrefix(rule, "+"); ok {
				d.grant(user, slices.Concat(all[user], []string{"-" + command}))
				require.Error(d.t, d.use(), "%s can do without %s", user, command)
			}
		}
		d.grant(user, all[user])
	}
}
