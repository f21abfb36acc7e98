package faults_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

const (
	name = "requests"

	// window outlasts a test and the lateness of its hits, so none ages out.
	window = 10 * time.Minute
)

// The log lines that docs/faults.md tells operators to look for.
const (
	logOutage    = "cannot write to Redis"
	logRecovered = "writing to Redis again"
	logResent    = "sent them again"
	logLost      = "no longer holds"
	logFull      = "refusing hits for lack of memory"
	logDegraded  = "deciding without Redis"
	logEvicting  = "Redis is evicting keys"
)

// writer is a Counter and what it has logged.
type writer struct {
	*aggregator.Counter
	log *logBuffer
}

// newWriter fills in cfg's name and log. Unless cfg says otherwise, it retains
// the window and flushes ten times a second.
func newWriter(t *testing.T, rdb redis.UniversalClient, cfg aggregator.Config) writer {
	t.Helper()
	log := new(logBuffer)
	cfg.Name, cfg.Retention, cfg.Logger = name, cmp.Or(cfg.Retention, window), slog.New(slog.NewTextHandler(log, nil))
	cfg.FlushInterval = cmp.Or(cfg.FlushInterval, 100*time.Millisecond)
	c, err := aggregator.New(rdb, cfg)
	require.NoError(t, err)
	t.Cleanup(func() {
		stop(c)
		if t.Failed() {
			t.Logf("a writer ended with %+v, and logged:\n%s", c.Stats(), strings.Join(log.lines(), ""))
		}
	})
	return writer{c, log}
}

// stop closes a Counter whose Redis may be gone.
func stop(c *aggregator.Counter) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.Close(ctx) // a test that cares has closed it already
}

// flush retries until every writer's hits are in Redis and its marks agree.
func flush(t *testing.T, writers ...writer) {
	t.Helper()
	for _, w := range writers {
		harness.Await(t, "a flush to succeed", func() error {
			ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
			defer cancel()
			return w.Flush(ctx)
		})
	}
}

// awaitCount waits for a key's count, and calls nothing that would flush.
func awaitCount(t *testing.T, reader writer, key string, want int64) {
	t.Helper()
	harness.Await(t, "the count of "+key, func() error {
		got, err := reader.Count(t.Context(), key, window)
		return cmp.Or(err, expect(got == want, "it is %d, not %d", got, want))
	})
}

// expect turns a condition into the error that harness.Await wants.
func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// restart is kill -9 and a start from the last snapshot, or else empty.
func restart(server *harness.Server) {
	server.Kill()
	server.Start()
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) lines() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(strings.Lines(b.text.String()))
}

func (b *logBuffer) await(t *testing.T, message string) {
	t.Helper()
	harness.Await(t, "a log line", func() error {
		return expect(strings.Contains(strings.Join(b.lines(), ""), message), "none says %q", message)
	})
}
