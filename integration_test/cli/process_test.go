// Package cli_test runs the built command against real servers.
package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitUnavailable = 3
	exitRefused     = 5
)

// cli runs the command against one URL.
type cli struct {
	t   *testing.T
	url string
	env []string
}

type process struct {
	*harness.Process
	t      *testing.T
	cmd    *exec.Cmd
	stdin  *os.File
	stdout *bufio.Reader
	stderr strings.Builder
}

// start gives Redis far longer than the default, unless args say otherwise,
// because the machine may be busy.
func (c cli) start(args ...string) *process {
	c.t.Helper()
	p := &process{t: c.t, cmd: exec.Command(harness.Command(c.t), append([]string{"--timeout=30s"}, args...)...)}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HITRING_") })
	p.cmd.Env = slices.Concat(inherited, c.env, []string{"HITRING_REDIS_URL=" + c.url})
	inRead, inWrite := pipe(c.t)
	outRead, outWrite := pipe(c.t)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = inRead, outWrite, &p.stderr
	p.stdin, p.stdout = inWrite, bufio.NewReader(outRead)
	p.Process = harness.Spawn(c.t, p.cmd)
	inRead.Close()
	outWrite.Close()
	watchdog := time.AfterFunc(harness.Patience, p.Kill) // ends any read or write that the test is stuck in
	c.t.Cleanup(func() { watchdog.Stop() })
	return p
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

func (p *process) write(text string) {
	p.t.Helper()
	_, err := p.stdin.WriteString(text)
	require.NoError(p.t, err)
}

func (p *process) terminate() {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
}

// exits waits for the process, checks its exit code and returns its output.
func (p *process) exits(code int) (stdout, stderr string) {
	p.t.Helper()
	rest, err := io.ReadAll(p.stdout)
	require.NoError(p.t, err)
	<-p.Exited()
	require.Equal(p.t, code, p.cmd.ProcessState.ExitCode(), "%v: %s", p.cmd.Args[1:], &p.stderr)
	return string(rest), p.stderr.String()
}

// ok runs a command that must succeed without a word of warning.
func (c cli) ok(args ...string) string {
	c.t.Helper()
	stdout, stderr := c.start(args...).exits(0)
	assert.Empty(c.t, stderr)
	return stdout
}

// fails runs a command that must print one line, an error, and returns that.
func (c cli) fails(code int, args ...string) string {
	c.t.Helper()
	stdout, stderr := c.start(args...).exits(code)
	assert.Empty(c.t, stdout)
	assert.Equal(c.t, 1, strings.Count(stderr, "\n"), stderr)
	return stderr
}

func (c cli) total() string {
	c.t.Helper()
	return strings.TrimSpace(c.ok("count", "--window", "1h"))
}

// distinctKeys returns n lines, which spread over every shard.
func distinctKeys(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "key-%d\n", i)
	}
	return text.String()
}

// roundTrip writes to an empty Redis and reads back with each command.
func (c cli) roundTrip() {
	c.t.Helper()
	hit := c.start("hit", "-", "--name", "api")
	hit.write(distinctKeys(200) + "key-7\n")
	hit.stdin.Close()
	hit.exits(0)
	assert.Equal(c.t, "201", c.total())
	assert.Regexp(c.t, `\napi +1s +1h\n`, c.ok("list"))
	assert.Regexp(c.t, `last hour +2\n`, c.ok("count", "key-7"))
	assert.Regexp(c.t, `KEY\n +2 +1.0% +key-7\n`, c.ok("top", "--window", "1h"))
	assert.Contains(c.t, c.ok("series", "--window", "1h", "--chart"), "201 in the last hour")
	assert.Equal(c.t, 201, strings.Count(c.ok("export"), "\n"))
	assert.Equal(c.t, "12\n", c.ok("count", "--match", "key-7", "--from", "1h ago"))
	assert.Contains(c.t, c.ok("check"), "will do")
	assert.JSONEq(c.t, `{"name":"api","servers":[]}`, c.ok("servers", "--json"))
	c.ok("reset", "key-7")
	assert.Equal(c.t, "199", c.total())
}
