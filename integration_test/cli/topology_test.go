package cli_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hitring/hitring/integration_test/harness"
)

func TestSingleServer(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t)
	cli{t: t, url: "redis://" + server.Addr() + "/3"}.roundTrip()
	assert.NotEmpty(t, server.Info("Keyspace", "db3"))
	assert.Empty(t, server.Info("Keyspace", "db0"))
}

func TestUnixSocket(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), "s")
	harness.Redis(t, "--unixsocket", socket)
	cli{t: t, url: "unix://" + socket}.roundTrip()
}

func TestCountIsOneConnectionAndFewCommands(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t)
	c := cli{t: t, url: "redis://" + server.Addr()}
	c.ok("hit", "a")
	// A run that spans the end of a second also checks its clock, so wait for one that does not.
	harness.Await(t, "a lean run", func() error {
		server.Do("config", "resetstat")
		c.ok("count", "a", "--name", "default", "--window", "1s")
		// CONFIG, then HELLO twice, the settings, TIME and one bucket.
		commands, connections := server.Info("Stats", "total_commands_processed"), server.Info("Stats", "total_connections_received")
		if commands != "6" || connections != "1" {
			return fmt.Errorf("%s commands on %s connections", commands, connections)
		}
		return nil
	})
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := harness.Cluster(t, 3, 0)
	addrs := cluster.Addrs()
	cli{t: t, url: "redis://" + addrs[0]}.roundTrip()
	for _, node := range cluster.Nodes() {
		assert.NotEmpty(t, node.Info("Keyspace", "db0"), "every primary has a share")
	}
	for _, url := range []string{
		addrs[1],
		addrs[2] + "?cluster=true",
		"127.0.0.1:" + harness.FreePort(t) + "?addr=" + addrs[1], // the first seed is down
	} {
		assert.Equal(t, "199", cli{t: t, url: "redis://" + url}.total(), url)
	}
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	set := harness.Sentinel(t)
	url := "redis://" + set.Addrs()[0]
	c := cli{t: t, url: url + "?master_name=" + set.MasterName()}
	c.roundTrip()
	assert.Contains(t, cli{t: t, url: url}.fails(exitUsage, "list"), "add ?master_name=")
	assert.Contains(t, cli{t: t, url: url + "?master_name=other"}.fails(exitUnavailable, "list"), "master_name")

	set.Primary().Do("acl", "setuser", "app", "on", ">s3cret", "~*", "+@all")
	assert.Equal(t, "199", cli{t: t, url: c.url + "&username=app&password=s3cret"}.total())
	assert.NotContains(t, cli{t: t, url: c.url + "&username=app&password=hunter2"}.fails(exitUnavailable, "list"), "hunter2")
}

func TestACL(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t)
	server.Do("acl", "setuser", "app", "on", ">p@ss/word", "~hitring:*", "+@read", "+@write", "+@scripting", "+time")
	server.Do("acl", "setuser", "viewer", "on", ">s3cret", "~hitring:*", "+hmget", "+hgetall", "+hscan", "+zrange", "+time")
	server.Do("config", "set", "requirepass", "s3cret")
	as := func(user string) cli { return cli{t: t, url: "redis://" + user + server.Addr()} }

	as("app:p%40ss%2Fword@").roundTrip()
	assert.Equal(t, "199", as(":s3cret@").total())
	for _, command := range []string{"list", "count", "series", "top", "servers"} {
		as("viewer:s3cret@").ok(command)
	}
	for _, user := range []string{"", ":hunter2@", "app:hunter2@", "nobody:hunter2@"} {
		for _, line := range []string{"list", "serve --name api --listen 127.0.0.1:0"} {
			message := as(user).fails(exitUnavailable, strings.Fields(line)...)
			assert.Contains(t, message, "user or password")
			assert.NotContains(t, message, "hunter2")
		}
	}
	_, stderr := as("viewer:s3cret@").start("hit", "a", "--name", "api", "--grace", "1s").exits(exitUnavailable)
	assert.Contains(t, stderr, "NOPERM")
	assert.NotContains(t, stderr, "s3cret")
}

func TestRedisAway(t *testing.T) {
	t.Parallel()
	frozen := harness.Redis(t)
	frozen.Freeze()
	closed := "127.0.0.1:" + harness.FreePort(t)
	for _, query := range []string{"", "?cluster=true", "?master_name=primary"} {
		assert.Contains(t, cli{t: t, url: "redis://:hunter2@" + closed + query}.fails(exitUnavailable, "count", "a"), "refused", query)
		message := cli{t: t, url: "redis://:hunter2@" + frozen.Addr() + query}.fails(exitUnavailable, "hit", "-", "--timeout=200ms")
		assert.Contains(t, message, "Redis at "+frozen.Addr()+" is unavailable", query)
		assert.NotContains(t, message, "hunter2")
	}
}
