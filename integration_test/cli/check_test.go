package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

// documentedUser sets up a user as docs/operations.md says, and returns its commands.
func documentedUser(t *testing.T, server *harness.Server, user string) (c cli, commands []string) {
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "operations.md"))
	require.NoError(t, err)
	line := regexp.MustCompile(`ACL SETUSER ` + user + ` on .*`).FindString(string(page))
	var args []any
	for word := range strings.FieldsSeq(line) {
		args = append(args, word)
		if command, ok := strings.CutPrefix(word, "+"); ok {
			commands = append(commands, command)
		}
	}
	require.NotEmpty(t, commands)
	server.Do(args...)
	return cli{t: t, url: "redis://" + user + ":change-me@" + server.Addr()}, commands
}

func (c cli) failsCheck(args ...string) string {
	c.t.Helper()
	stdout, stderr := c.start(append([]string{"check"}, args...)...).exits(exitFailure)
	assert.NotContains(c.t, stdout+stderr, "change-me")
	return stdout
}

func TestCheckAsksForTheDocumentedACL(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t)
	for user, flag := range map[string]string{"hitring-writer": "--read-only=false", "hitring-reader": "--read-only"} {
		c, commands := documentedUser(t, server, user)
		assert.Regexp(t, `ok +commands.*\nok +keys.*\nunknown +eviction`, c.ok("check", flag))
		for _, command := range commands {
			server.Do("acl", "setuser", user, "-"+command)
			assert.Contains(t, c.failsCheck(flag), "ACL SETUSER USER +"+command+"\n")
			server.Do("acl", "setuser", user, "+"+command)
		}
		assert.Contains(t, c.failsCheck(flag, "--prefix", "shop:"), "~shop:hitring:1:*")
	}
	assert.Equal(t, "0", server.Info("Persistence", "rdb_changes_since_last_save"))
	assert.Equal(t, "0", server.Info("Memory", "number_of_cached_scripts"))
}

func TestCheckNamesTheCure(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t, "--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru")
	c := cli{t: t, url: "redis://" + server.Addr()}
	assert.Regexp(t, `warning +eviction .*\n +Set maxmemory-policy noeviction.\nwarning +persistence .*\n +Set appendonly yes`, c.ok("check"))
	server.Do("config", "set", "maxmemory-policy", "noeviction", "save", "3600 1")
	assert.Regexp(t, `ok +eviction .*\nok +persistence`, c.ok("check"))
	server.Do("config", "set", "maxmemory", "1")
	assert.Contains(t, c.failsCheck(), "Raise maxmemory")
	server.Do("config", "set", "maxmemory", "0")
	server.Do("replicaof", "127.0.0.1", harness.FreePort(t))
	assert.Contains(t, c.failsCheck("--json"), "This is a replica")
	c.ok("check", "--read-only")

	assert.NotContains(t, cli{t: t, url: "redis://nobody:hunter2@" + server.Addr()}.fails(exitUnavailable, "check"), "hunter2")
	assert.Contains(t, cli{t: t, url: "redis://" + harness.Redis(t, "--rename-command", "evalsha", "other").Addr()}.failsCheck(), "evalsha fails")
}

func TestCheckVisitsEveryPrimary(t *testing.T) {
	t.Parallel()
	nodes := harness.Cluster(t, 3, 0).Nodes()
	var c cli
	for _, node := range nodes {
		c, _ = documentedUser(t, node, "hitring-writer")
	}
	assert.Contains(t, c.failsCheck(), "+cluster|slots")
	for _, node := range nodes {
		node.Do("acl", "setuser", "hitring-writer", "+cluster|slots", "+asking")
	}
	c.ok("check")
	nodes[1].Do("acl", "setuser", "hitring-writer", "-hset")
	assert.Contains(t, c.failsCheck(), "on "+nodes[1].Addr()+", the ACL forbids hset")
}
