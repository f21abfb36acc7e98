package cli_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

// exitCodes runs so many processes at once, and counts how each ended.
func (c cli) exitCodes(n int, args ...string) map[int]int {
	processes := make([]*process, n)
	for i := range processes {
		processes[i] = c.start(args...)
	}
	codes := make(map[int]int)
	for _, p := range processes {
		_, err := io.Copy(io.Discard, p.stdout)
		require.NoError(c.t, err)
		<-p.Exited()
		assert.Empty(c.t, p.stderr.String())
		codes[p.cmd.ProcessState.ExitCode()]++
	}
	return codes
}

func TestAllowIsExactAcrossProcesses(t *testing.T) {
	t.Parallel()
	c := cli{t: t, url: "redis://" + harness.Redis(t).Addr()}
	for name, rules := range map[string]string{"short": "10/30m", "long": "10/30d"} {
		args := []string{"allow", "job", "--name", name, "--rules", rules}
		assert.Equal(t, map[int]int{0: 10, exitRefused: 14}, c.exitCodes(24, args...), "the processes also create the counter")
		assert.Equal(t, map[int]int{exitRefused: 2}, c.exitCodes(2, args...))
		assert.Equal(t, "10\n", c.ok("count", "job", "--name", name, "--window", rules[len("10/"):]))
	}
}

func TestWaitingProcessesAllPass(t *testing.T) {
	t.Parallel()
	c := cli{t: t, url: "redis://" + harness.Redis(t).Addr()}
	assert.Equal(t, map[int]int{0: 6}, c.exitCodes(6, "allow", "job", "--rules", "3/s", "--wait"))
	assert.Equal(t, "6", c.total())
}

func TestAllowFailsOnARedisThatTakesNoWrites(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t)
	c := cli{t: t, url: "redis://" + server.Addr()}
	c.ok("allow", "job", "--rules", "9/1h")
	server.Do("config", "set", "maxmemory", "1")
	c.fails(exitUnavailable, "allow", "job", "--rules", "9/1h", "--wait", "--grace", "100ms")
	server.Do("config", "set", "maxmemory", "0")
	assert.Equal(t, "1", c.total())
}
