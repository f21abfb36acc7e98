package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

// patience is used up only by a test that fails.
const patience = time.Minute

func TestMain(m *testing.M) {
	logging.Disable()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "HITRING_") {
			os.Unsetenv(name)
		}
	}
	os.Exit(m.Run())
}

// output is a buffer that a test may read while a command writes it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

// invocation is one run of the command.
type invocation struct {
	t              *testing.T
	stdout, stderr output
	interrupt      context.CancelFunc
	done           chan struct{}
	code           int
}

func start(t *testing.T, stdin io.Reader, args ...string) *invocation {
	ctx, cancel := context.WithCancel(t.Context())
	in := &invocation{t: t, interrupt: cancel, done: make(chan struct{})}
	go func() {
		defer close(in.done)
		// On a busy machine the default may pass before Redis gets to answer.
		in.code = run(ctx, append([]string{"--timeout=30s"}, args...), stdin, &in.stdout, &in.stderr)
	}()
	t.Cleanup(func() { <-in.done })
	return in
}

// exits waits for the command, checks its exit code and returns its output.
func (in *invocation) exits(code int) (stdout, stderr string) {
	in.t.Helper()
	select {
	case <-in.done:
	case <-time.After(patience):
		in.t.Fatalf("the command is still running:\n%s", &in.stderr)
	}
	require.Equal(in.t, code, in.code, in.stderr.String())
	return in.stdout.String(), in.stderr.String()
}

func (in *invocation) await(o *output, text string) {
	in.t.Helper()
	require.Eventually(in.t, func() bool { return strings.Contains(o.String(), text) }, patience, 5*time.Millisecond, "no %q in %s", text, o)
}

// bench is a Redis to run commands against.
type bench struct {
	*miniredis.Miniredis
	t   *testing.T
	url string
}

func newBench(t *testing.T) *bench {
	t.Parallel()
	server := miniredis.RunT(t)
	return &bench{Miniredis: server, t: t, url: "redis://" + server.Addr()}
}

func (b *bench) start(stdin io.Reader, args ...string) *invocation {
	return start(b.t, stdin, append([]string{"--redis", b.url}, args...)...)
}

// ok runs a command that must succeed without a word of warning.
func (b *bench) ok(args ...string) string {
	b.t.Helper()
	stdout, stderr := b.start(nil, args...).exits(exitOK)
	assert.Empty(b.t, stderr)
	return stdout
}

// fails runs a command that must print nothing but an error, and returns that.
func (b *bench) fails(code int, args ...string) string {
	b.t.Helper()
	stdout, stderr := b.start(nil, args...).exits(code)
	assert.Empty(b.t, stdout)
	return stderr
}

// counter returns a server of the SDK's.
func (b *bench) counter(cfg aggregator.Config) *aggregator.Counter {
	rdb := redis.NewClient(&redis.Options{Addr: b.Addr(), MaxRetries: -1})
	cfg.Logger = slog.New(slog.DiscardHandler)
	c, err := join(b.t.Context(), rdb, cfg)
	require.NoError(b.t, err)
	b.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = c.Close(ctx) // the test may have ended Redis
		rdb.Close()
	})
	return c
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}
