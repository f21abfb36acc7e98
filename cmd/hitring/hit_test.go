package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

func TestHitKeepsAnExistingCountersSettings(t *testing.T) {
	b := newBench(t)
	b.ok("hit", "a", "--resolution", "1m", "--retention", "2d")
	assert.JSONEq(t, `{"name":"default","hits":2,"skipped":0}`, b.ok("hit", "a", "a", "--json"))
	_, stderr := b.start(nil, "hit", "a", "--retention", "7d").exits(exitOK)
	assert.Contains(t, stderr, "keeps its resolution of 1m and retention of 2d")
	assert.Equal(t, "4\n", b.ok("count", "a", "-w", "2d"))
	assert.JSONEq(t, `{"counters":[{"name":"default","resolution_seconds":60,"retention_seconds":172800}]}`, b.ok("list", "--json"))
}

func TestHitTakesAllItsArgumentsOrNone(t *testing.T) {
	b := newBench(t)
	assert.Contains(t, b.fails(exitUsage, "hit", "a", "", "b"), "hit 2 of 3")
	assert.Equal(t, "0\n", b.ok("count", "-w", "1h"))
	b.ok("hit", "--", "-x", "a,b")
	assert.Equal(t, "1\n", b.ok("count", "-w", "1h", "--", "-x"))
	assert.Equal(t, "1\n", b.ok("count", "-w", "1h", "a,b"))
}

func TestEmptyInputCreatesTheCounter(t *testing.T) {
	b := newBench(t)
	b.start(strings.NewReader(""), "hit", "-").exits(exitOK)
	assert.Equal(t, "0\n", b.ok("count", "-w", "1h"))
}

func TestBadLinesAreNamedAndTheRestCounted(t *testing.T) {
	b := newBench(t)
	input := "a\n" + strings.Repeat(strings.Repeat("x", 1025)+"\n", 20) + "a"
	stdout, stderr := b.start(strings.NewReader(input), "hit", "-", "--json").exits(exitUsage)
	assert.JSONEq(t, `{"name":"default","hits":2,"skipped":20}`, stdout)
	assert.Contains(t, stderr, "skipped line 2: a key is at most 1024 bytes")
	assert.Contains(t, stderr, "counted 2 hits and skipped 20 lines")
	assert.Equal(t, namedSkips+1, strings.Count(stderr, "\n"))
	assert.Equal(t, "2\n", b.ok("count", "a", "-w", "1h"))
}

// feed starts "hit -", and returns once it has read text.
func (b *bench) feed(text string, flags ...string) (*invocation, *io.PipeWriter) {
	r, w := io.Pipe()
	b.t.Cleanup(func() { w.Close() })
	hit := b.start(r, append([]string{"hit", "-"}, flags...)...)
	go func() { <-hit.done; r.Close() }()
	_, err := io.WriteString(w, text)
	require.NoError(b.t, err)
	return hit, w
}

func TestAnInterruptFlushesWholeLines(t *testing.T) {
	b := newBench(t)
	hit, _ := b.feed("/login\n/login\n/log")
	hit.interrupt()
	_, stderr := hit.exits(exitOK)
	assert.Contains(t, stderr, "skipped line 3")
	assert.Equal(t, "HITS/1h   SHARE  KEY\n      2  100.0%  /login\n", b.ok("top", "-w", "1h"))
}

func TestTheLastFlush(t *testing.T) {
	t.Parallel()
	closeInOutage := func(b *bench, grace string) *invocation {
		hit, input := b.feed("\n\n\n", "--grace", grace)
		b.SetError("ERR away")
		_, err := io.WriteString(input, "a\na\na\n")
		require.NoError(b.t, err)
		input.Close()
		return hit
	}
	t.Run("waits for Redis", func(t *testing.T) {
		b := newBench(t)
		hit := closeInOutage(b, "1m")
		hit.await(&hit.stderr, "holding hits in memory")
		b.SetError("")
		hit.exits(exitOK)
		assert.Equal(t, "3\n", b.ok("count", "a", "-w", "1h"))
	})
	t.Run("says what it gave up on", func(t *testing.T) {
		_, stderr := closeInOutage(newBench(t), "100ms").exits(exitUnavailable)
		assert.Contains(t, stderr, "3 hits unsent")
	})
}

func TestFullMemoryHoldsBackTheInput(t *testing.T) {
	t.Parallel()
	const keys = 1000
	// The command's own limit would take a third of a million keys to reach.
	fill := func(ctx context.Context, b *bench) (*aggregator.Counter, *output, <-chan error) {
		var input strings.Builder
		for i := range keys {
			fmt.Fprintln(&input, i)
		}
		log := new(output)
		rdb := redis.NewClient(&redis.Options{Addr: b.Addr()})
		b.t.Cleanup(func() { rdb.Close() })
		c, err := join(ctx, rdb, aggregator.Config{Name: "api", MaxMemory: 64 << 10, Logger: slog.New(withoutRefusals{slog.NewTextHandler(log, nil)})})
		require.NoError(b.t, err)
		b.SetError("ERR away")
		done := make(chan error, 1)
		go func() {
			_, err := countLines(ctx, &app{options: options{Timeout: span(patience)}, stdin: strings.NewReader(input.String())}, c)
			done <- err
		}()
		require.Eventually(b.t, func() bool { return c.Stats().Refused > 1 }, patience, 5*time.Millisecond)
		return c, log, done
	}
	t.Run("until Redis is back", func(t *testing.T) {
		b := newBench(t)
		c, log, done := fill(t.Context(), b)
		b.SetError("")
		require.NoError(t, <-done)
		require.NoError(t, drain(c, patience))
		assert.Equal(t, fmt.Sprintln(keys), b.ok("count", "-w", "1h"))
		assert.NotRegexp(t, "refusing|suffices", log.String())
	})
	t.Run("until a signal", func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		c, _, done := fill(ctx, newBench(t))
		interrupt()
		err := <-done
		require.ErrorIs(t, err, aggregator.ErrUnavailable)
		require.ErrorContains(t, err, fmt.Sprintf("stopped before line %d", c.Stats().Accepted+1))
		require.Error(t, drain(c, time.Millisecond))
	})
}
