package program

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

const password = "only-for-tests"

// Redis starts a real server for the length of a test. The binary is
// HITRING_REDIS_SERVER, or else redis-server.
func Redis(t *testing.T) *redis.Client {
	t.Helper()
	chosen := os.Getenv("HITRING_REDIS_SERVER")
	binary, err := exec.LookPath(cmp.Or(chosen, "redis-server"))
	if err != nil && chosen == "" {
		t.Skip("redis-server is not installed; HITRING_REDIS_SERVER can name one")
	}
	require.NoError(t, err)

	dir, err := os.MkdirTemp("", "redis") // t.TempDir can be too long for a socket's name
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket := filepath.Join(dir, "socket")
	server := exec.Command(binary, "--port", "0", "--unixsocket", socket, "--dir", dir, "--save", "", "--requirepass", password)
	require.NoError(t, server.Start())
	rdb := redis.NewClient(&redis.Options{Addr: socket, Password: password})
	t.Cleanup(func() {
		assert.NoError(t, errors.Join(rdb.Close(), server.Process.Kill()))
		_ = server.Wait() // it reports the kill
	})
	awaitListener(t, "unix", socket)
	return rdb
}

// Counter returns a Counter that is closed when the test ends.
func Counter(t *testing.T, rdb *redis.Client, cfg aggregator.Config) *aggregator.Counter {
	t.Helper()
	c, err := aggregator.New(rdb, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close(context.Background())) })
	return c
}
