package faults_test

import (
	"bytes"
	"cmp"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

func TestOutageLogsItsStartAndItsEnd(t *testing.T) {
	t.Parallel()
	proxy := harness.NewProxy(t, harness.Redis(t).Addr())
	w := newWriter(t, proxy.Client(), aggregator.Config{FlushInterval: 10 * time.Millisecond})
	flush(t, w)
	proxy.Cut()
	harness.Await(t, "many flushes to fail", func() error {
		w.Hit("k")
		return expect(w.Stats().FlushErrors >= 10, "%+v", w.Stats())
	})
	proxy.Restore()
	w.log.await(t, logRecovered)
	lines := w.log.lines()
	require.Len(t, lines, 2)
	require.Contains(t, lines[0], logOutage)
}

func TestFloodOfKeysWithRedisAway(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Parallel()
		rerunWithoutRaceDetector(t)
	} else {
		flood(t) // not in parallel, since it weighs the heap
	}
}

// rerunWithoutRaceDetector is for a test that the detector would slow to minutes.
func rerunWithoutRaceDetector(t *testing.T) {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "faults.test")
	output, err := exec.Command("go", "test", "-c", "-race=false", "-o", binary).CombinedOutput()
	require.NoError(t, err, "%s", output)

	var log bytes.Buffer
	cmd := exec.Command(binary, "-test.v", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
	cmd.Stdout, cmd.Stderr = &log, &log
	<-harness.Spawn(t, cmd).Exited()
	t.Logf("without the race detector:\n%s", &log)
	require.True(t, cmd.ProcessState.Success())
	if strings.Contains(log.String(), "--- SKIP") {
		t.SkipNow()
	}
}

func flood(t *testing.T) {
	const (
		distinct  = 10_000_000
		heldEvery = 1000
		maxMemory = 64 << 20 // the default
	)
	server := harness.Redis(t, "--slowlog-log-slower-than", "500", "--slowlog-max-len", "10000")
	proxy := harness.NewProxy(t, server.Addr())
	before := liveHeap()
	w := newWriter(t, proxy.Client(), aggregator.Config{FlushInterval: time.Second})
	flush(t, w)
	proxy.Silence() // a Hit that waited for Redis would never return

	for _, key := range keys {
		w.Hit(key)
	}
	var peak int64
	began := time.Now()
	for i := range distinct {
		w.Hit("flood-" + strconv.Itoa(i))
		if i%heldEvery == 0 {
			require.NoError(t, w.Add(keys[i/heldEvery%keyCount], 1), "a key that is held must go on counting")
		}
		if (i+1)%(distinct/10) == 0 {
			peak = max(peak, liveHeap()-before)
		}
	}
	stats := w.Stats()
	t.Logf("%v a hit, %d keys held, %d hits refused, live heap at most %.2f of MaxMemory",
		time.Since(began)/distinct, stats.Keys, stats.Refused, float64(peak)/maxMemory)
	require.LessOrEqual(t, peak, int64(maxMemory*3/2))
	require.EqualValues(t, keyCount+distinct+distinct/heldEvery, stats.Accepted+stats.Refused)
	require.Equal(t, stats.Accepted, stats.Pending)
	w.log.await(t, logFull)

	proxy.Restore()
	flush(t, w)
	logSlowestCall(t, server.Client())
	reader := newWriter(t, server.Client(), byHand)
	total, err := reader.Total(t.Context(), window)
	require.NoError(t, err)
	require.Equal(t, stats.Accepted, total)
	counts, err := reader.Counts(t.Context(), keys, window)
	require.NoError(t, err)
	require.Equal(t, slices.Repeat([]int64{1 + distinct/heldEvery/keyCount}, keyCount), counts)
	require.NoError(t, w.Add("new", 1), "the drained keys must make room")
	require.LessOrEqual(t, len(w.log.lines()), 3)
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// logSlowestCall asserts nothing: SLOWLOG measures wall time, which other
// processes can stretch.
func logSlowestCall(t *testing.T, rdb *redis.Client) {
	t.Helper()
	calls, err := rdb.SlowLogGet(t.Context(), -1).Result()
	require.NoError(t, err)
	if len(calls) == 0 {
		t.Log("no Redis call of the drain was slow enough for SLOWLOG")
		return
	}
	slices.SortFunc(calls, func(a, b redis.SlowLog) int { return cmp.Compare(a.Duration, b.Duration) })
	t.Logf("of the drain's %d Redis calls in SLOWLOG, the median took %v and the longest %v",
		len(calls), calls[len(calls)/2].Duration, calls[len(calls)-1].Duration)
}
