package sim

import (
	"flag"
	"fmt"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seedCount = flag.Uint64("seeds", 0, "how many seeds to run; 0 for the few that every change is tested with")
	showSteps = flag.Bool("steps", false, "print the steps of runs that pass too")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(1000) // miniredis makes a Lua interpreter for each script call
	m.Run()
}

// stories take turns, by seed.
var stories = []func(*world){
	sameSettings, limiting, mixedRetention, longerRetention, sameSettings, limiting, sameSettings, limiting,
	sameSettings, limiting, mixedRetention, longerRetention, sameSettings, limiting, sameSettings, limiting, longOutage,
}

func newStepwise() schedule { return &stepwise{arrived: make(chan struct{}, 1)} }

func newConcurrent() schedule { return concurrent{} }

// run tells a story in a bubble of its own, and returns its steps.
func run(t *testing.T, seed uint64, newSchedule func() schedule, tell func(*world)) (steps []string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(seed, newSchedule())
		tell(w)
		w.end()
		if steps = w.steps; len(w.failures) > 0 || *showSteps {
			t.Logf("the steps of seed %d:\n%s", seed, strings.Join(steps, "\n"))
		}
		if len(w.failures) > 0 {
			test, _, _ := strings.Cut(t.Name(), "/")
			t.Errorf("seed %d: %s\nto repeat it: go test ./internal/sim -run '^%s$' -seed %[1]d -seeds 1", seed, w.failures[0], test)
		}
	})
	return steps
}

func eachSeed(t *testing.T, usually uint64, test func(t *testing.T, seed uint64)) {
	if *seedCount > 0 {
		usually = *seedCount
	}
	for seed := *firstSeed; seed < *firstSeed+usually; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, seed) })
	}
}

func storyOf(seed uint64) func(*world) { return stories[seed%uint64(len(stories))] }

// onOneCore makes the goroutines that one step wakes run in a fixed order.
func onOneCore(t *testing.T) {
	cores := runtime.GOMAXPROCS(1)
	t.Cleanup(func() { runtime.GOMAXPROCS(cores) })
}

func TestStepwise(t *testing.T) {
	onOneCore(t)
	eachSeed(t, 34, func(t *testing.T, seed uint64) { run(t, seed, newStepwise, storyOf(seed)) })
}

func TestConcurrent(t *testing.T) {
	eachSeed(t, 16, func(t *testing.T, seed uint64) { run(t, seed, newConcurrent, storyOf(seed)) })
}

func TestASeedReplaysTheSameSteps(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		// The race detector shuffles goroutines on purpose.
		out, err := exec.CommandContext(t.Context(), "go", "test", "-race=false", "-vet=off", "-count=1", "-run", t.Name(), ".").CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	onOneCore(t)
	eachSeed(t, 6, func(t *testing.T, seed uint64) {
		first, second := run(t, seed, newStepwise, storyOf(seed)), run(t, seed, newStepwise, storyOf(seed))
		for i := range min(len(first), len(second)) {
			if first[i] != second[i] {
				t.Fatalf("after\n%s\none run had\n%s\nand the other\n%s", strings.Join(first[max(0, i-8):i], "\n"), first[i], second[i])
			}
		}
		require.Len(t, second, len(first))
	})
}
