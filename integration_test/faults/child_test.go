package faults_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

const (
	// childVariable holds a Redis address, and turns the test binary into a writer.
	childVariable = "HITRING_FAULTS_CHILD"
	childInterval = 500 * time.Millisecond
	childKey      = "from-child"
	childBurst    = 100
)

// runChild makes a burst of hits for each line of input, and answers with its
// time. It never calls Flush, and closes at the end of the input.
func runChild(addr string) error {
	rdb := redis.NewClient(&redis.Options{Addr: addr})
	defer rdb.Close()
	c, err := aggregator.New(rdb, aggregator.Config{Name: name, Retention: window, FlushInterval: childInterval})
	if err != nil {
		return err
	}
	input := bufio.NewScanner(os.Stdin)
	for input.Scan() {
		for range childBurst {
			c.Hit(childKey)
		}
		fmt.Println(c.Now().UnixNano())
	}
	return errors.Join(input.Err(), c.Close(context.Background()))
}

// child is a writer in a process of its own.
type child struct {
	*harness.Process
	t      *testing.T
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout io.Reader
	bursts []time.Time // by when each had been made
}

func startChild(t *testing.T, addr string) *child {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	c := &child{t: t, cmd: exec.Command(self)}
	c.cmd.Env, c.cmd.Stderr = append(os.Environ(), childVariable+"="+addr), t.Output()
	c.stdin, err = c.cmd.StdinPipe()
	require.NoError(t, err)
	c.stdout, err = c.cmd.StdoutPipe()
	require.NoError(t, err)
	c.Process = harness.Spawn(t, c.cmd)
	return c
}

func (c *child) burst() {
	c.t.Helper()
	_, err := fmt.Fprintln(c.stdin)
	require.NoError(c.t, err)
	var unixNano int64
	_, err = fmt.Fscanln(c.stdout, &unixNano)
	require.NoError(c.t, err)
	c.bursts = append(c.bursts, time.Unix(0, unixNano))
}

func (c *child) hits() int64 { return int64(len(c.bursts)) * childBurst }

func (c *child) hitsBefore(t time.Time) int64 {
	n, _ := slices.BinarySearchFunc(c.bursts, t, time.Time.Compare)
	return int64(n) * childBurst
}

// listing returns the child's entry in the registry, which is zero until it has one.
func (c *child) listing(reader writer) aggregator.Server {
	c.t.Helper()
	servers, err := reader.Servers(c.t.Context())
	require.NoError(c.t, err)
	for _, s := range servers {
		if strings.HasSuffix(s.Host, fmt.Sprint(":", c.cmd.Process.Pid)) {
			return s
		}
	}
	return aggregator.Server{}
}

// A busy machine can delay any one flush. So the test waits to see the writer
// flush on its interval, and then holds it to the last flush that it reported.
func TestKilledWriterLosesOnlyItsLastInterval(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t)
	reader := newWriter(t, server.Client(), byHand)
	c := startChild(t, server.Addr())

	var flushed time.Time
	onTime := 0
	harness.Await(t, "three flushes a FlushInterval apart", func() error {
		c.burst()
		if next := c.listing(reader).Flushed; next.After(flushed) {
			if (next.Sub(flushed) - childInterval).Abs() < childInterval/5 {
				onTime++
			}
			flushed = next
		}
		return expect(onTime == 3, "there were %d", onTime)
	})
	end := time.Now().Add(time.Duration(random(0).Int64N(int64(childInterval))))
	for c.burst(); time.Now().Before(end); c.burst() {
		time.Sleep(pause)
	}
	c.Kill()

	kept := c.hitsBefore(c.listing(reader).Flushed)
	count, err := reader.Count(t.Context(), childKey, window)
	require.NoError(t, err)
	t.Logf("tally %d, counted %d, made since the last flush %d", c.hits(), count, c.hits()-kept)
	require.Positive(t, kept)
	require.GreaterOrEqual(t, count, kept)
	require.LessOrEqual(t, count, c.hits())
}

// The writer freezes at the worst moment: Redis has applied a flush, and the
// writer has not heard so.
func TestFrozenWriterLosesNothing(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t)
	reader := newWriter(t, server.Client(), aggregator.Config{})
	proxy := harness.NewProxy(t, server.Addr())
	c := startChild(t, proxy.Addr())
	harness.Await(t, "the writer to join", func() error { return expect(c.listing(reader).Live, "it is not listed") })

	proxy.HoldReplies()
	c.burst()
	proxy.AwaitCaught(1)
	c.burst() // these stay in its memory
	c.Freeze()
	proxy.Cut()
	harness.Await(t, "the fleet to settle without it", func() error {
		settled, err := reader.Settled(t.Context())
		return expect(settled.After(c.bursts[1]), "Settled is %v (error: %v)", settled, err)
	})
	require.False(t, c.listing(reader).Live)

	proxy.Restore()
	c.Thaw()
	c.burst()
	harness.Await(t, "the writer to rejoin", func() error { return expect(c.listing(reader).Live, "it is still taken for dead") })
	require.NoError(t, c.stdin.Close())
	<-c.Exited()
	require.True(t, c.cmd.ProcessState.Success())
	awaitCount(t, reader, childKey, c.hits())

	early, err := reader.Between(t.Context(), childKey,
		c.bursts[0].Truncate(time.Second).Add(-lateness), c.bursts[1].Truncate(time.Second).Add(2*time.Second))
	require.NoError(t, err)
	require.EqualValues(t, 2*childBurst, early, "the hits must land in the seconds in which they were made")
}
