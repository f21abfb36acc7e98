package proxies_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/limit"
)

// pythonService goes on from the docs' client. It tells the test when it has begun to ask.
const pythonService = `
import sys
from concurrent.futures import ThreadPoolExecutor

first, second = (Hitring("http://" + address, sys.argv[1]) for address in sys.argv[2:])
print(int(first.allow("shared", "100/1h").allowed), flush=True)
with ThreadPoolExecutor(8) as pool:
    print(sum(pool.map(lambda server: server.allow("shared", "100/1h").allowed, [first, second] * 60)), flush=True)

estimate = first.allow("tokens", "1000/1h", 900)
assert estimate.allowed and not second.allow("tokens", "1000/1h", 101).allowed
second.adjust(estimate, 250)
first.adjust(estimate, 250)
print(250, flush=True)
`

func TestGoAndPythonShareALimit(t *testing.T) {
	python, f, ctx := program(t, "python3", true), newFleet(t), t.Context()
	c, err := aggregator.New(f.redis.Client(), aggregator.Config{Name: counterName})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close(context.Background())) })
	limiter := func(most int64) *limit.Limiter {
		l, err := limit.New(c, limit.Config{Rules: []limit.Rule{{Max: most, Window: time.Hour}}, Timeout: harness.Patience})
		require.NoError(t, err)
		return l
	}

	cmd := exec.Command(python, "-c", snippet(t, "http.md", "python")+pythonService, token, f.addrs[0], f.addrs[1])
	cmd.Env, cmd.Stderr = append(cmd.Environ(), "no_proxy=*"), t.Output()
	output, input, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	cmd.Stdout = input
	harness.Spawn(t, cmd)
	require.NoError(t, input.Close())
	lines := bufio.NewScanner(output)
	next := func() int64 {
		require.True(t, lines.Scan(), "the Python service has ended")
		n, err := strconv.ParseInt(lines.Text(), 10, 64)
		require.NoError(t, err)
		return n
	}

	byPython, shared := next(), limiter(100)
	var byGo atomic.Int64
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 20 {
				d, err := shared.Allow(ctx, "shared", 1)
				if assert.NoError(t, err) && d.Allowed {
					byGo.Add(1)
				}
				time.Sleep(2 * time.Millisecond)
			}
		})
	}
	wg.Wait()
	byPython += next()
	t.Logf("Go was admitted %d times, and Python %d", byGo.Load(), byPython)
	require.EqualValues(t, 100, byGo.Load()+byPython)

	cost, tokens := next(), limiter(1000)
	harness.Await(t, "the adjusted cost to reach the Go service", func() error {
		d, err := tokens.Peek(ctx, "tokens")
		if err == nil && d.Remaining != 1000-cost {
			err = fmt.Errorf("%d remain", d.Remaining)
		}
		return err
	})
}
