//go:build unix

package cli_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

// follow starts "hit -", and returns once it is reading.
func (c cli) follow(flags ...string) *process {
	hit := c.start(append([]string{"hit", "-"}, flags...)...)
	hit.write(strings.Repeat("\n", 2<<20)) // more than a pipe holds
	return hit
}

func TestSIGTERMFlushesWhatWasPiped(t *testing.T) {
	t.Parallel()
	c := cli{t: t, url: "redis://" + harness.Redis(t).Addr()}
	hit := c.follow()
	hit.write(strings.Repeat(distinctKeys(1000), 100))
	hit.terminate()
	_, stderr := hit.exits(0)
	assert.Empty(t, stderr)
	assert.Equal(t, "100000", c.total())
}

func TestPipedHitsShowBeforeTheInputEnds(t *testing.T) {
	t.Parallel()
	c := cli{t: t, url: "redis://" + harness.Redis(t).Addr()}
	c.follow().write("/login\n")
	harness.Await(t, "the hit to be flushed", func() error {
		if total := c.total(); total != "1" {
			return fmt.Errorf("the total is %s", total)
		}
		return nil
	})
}

func TestPipedHitsOutlastARestart(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t)
	c := cli{t: t, url: "redis://" + server.Addr()}
	hit := c.follow("--grace", "1m")
	server.Kill()
	hit.write(distinctKeys(5000))
	hit.terminate()
	server.Start()
	hit.exits(0)
	assert.Equal(t, "5000", c.total())
}

func TestMoreKeysThanFitInMemory(t *testing.T) {
	t.Parallel()
	c := cli{t: t, url: "redis://" + harness.Redis(t).Addr()}
	hit := c.start("hit", "-", "--grace", "1m")
	padding := strings.Repeat("x", 1000)
	for i := range 80_000 {
		hit.write(fmt.Sprintln(padding, i))
	}
	hit.stdin.Close()
	_, stderr := hit.exits(0)
	assert.Empty(t, stderr)
	assert.Equal(t, "80000", c.total())
}

// serve returns the process and its address.
func (c cli) serve(flags ...string) (*process, string) {
	p := c.start(append([]string{"serve", "--listen", "127.0.0.1:0", "--json", "--grace", "1m"}, flags...)...)
	var started struct{ URL string }
	require.NoError(c.t, json.NewDecoder(p.stdout).Decode(&started))
	return p, strings.TrimPrefix(started.URL, "http://")
}

// beginPost returns once the handler is waiting for the body, which finish sends.
func beginPost(t *testing.T, addr, body string) (finish func()) {
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	replies := bufio.NewReader(conn)
	exchange := func(text string) int {
		_, err := fmt.Fprint(conn, text)
		require.NoError(t, err)
		reply, err := http.ReadResponse(replies, nil)
		require.NoError(t, err)
		defer reply.Body.Close()
		return reply.StatusCode
	}
	require.Equal(t, http.StatusContinue, exchange(fmt.Sprintf(
		"POST /v1/hits HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n", addr, len(body))))
	return func() { require.Less(t, exchange(body), http.StatusMultipleChoices) }
}

func TestSIGTERMDrainsRequestsAndThenFlushes(t *testing.T) {
	t.Parallel()
	c := cli{t: t, url: "redis://" + harness.Redis(t).Addr()}
	serve, addr := c.serve()
	finish := beginPost(t, addr, `{"key":"a","n":42}`)
	serve.terminate()
	harness.Await(t, "the listener to close", func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return nil
		}
		conn.Close()
		return errors.New("it still accepts")
	})
	finish()
	serve.exits(0)
	assert.Equal(t, "42", c.total())
}

func TestServeStartsBeforeRedis(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t)
	server.Kill()
	c := cli{t: t, url: "redis://" + server.Addr()}
	assert.Contains(t, c.fails(exitUnavailable, "serve", "--listen", "127.0.0.1:0"), "with --name")

	serve, addr := c.serve("--name", "api")
	beginPost(t, addr, `{"key":"a","n":7}`)()
	server.Start()
	serve.terminate()
	serve.exits(0)
	assert.Equal(t, "7", c.total())
}
