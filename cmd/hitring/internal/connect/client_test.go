package connect

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

func dial(ctx context.Context, t *testing.T, url string) error {
	target, err := Parse(Config{URL: url, Timeout: time.Hour})
	require.NoError(t, err)
	rdb, err := target.Dial(ctx)
	if err != nil {
		return err
	}
	defer rdb.Close()
	return rdb.Set(ctx, "k", "v", 0).Err()
}

func TestAProxyMayRefuseHelloInAnyWords(t *testing.T) {
	for _, refusal := range []string{"ERR unknown command 'hello'", "unsupported command 'hello'", "NOPROTO unsupported protocol version", "NOPERM not allowed"} {
		proxy := miniredis.RunT(t)
		proxy.RequireAuth("right")
		proxy.Server().SetPreHook(func(c *server.Peer, command string, _ ...string) bool {
			if command == "HELLO" {
				c.WriteError(refusal)
			}
			return command == "HELLO"
		})
		require.NoError(t, dial(t.Context(), t, "redis://:right@"+proxy.Addr()), refusal)
		for _, user := range []string{"", ":wrong@"} {
			require.True(t, Rejected(dial(t.Context(), t, "redis://"+user+proxy.Addr())), "%s, as %q", refusal, user)
		}
	}
}

func TestAServerThatRefusesEverythingIsNoProxy(t *testing.T) {
	full := miniredis.RunT(t)
	full.SetError("ERR max number of clients reached")
	require.ErrorIs(t, dial(t.Context(), t, "redis://"+full.Addr()), aggregator.ErrUnavailable)
}

func TestDialEndsWithItsContext(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, dial(ctx, t, "redis://"+silent.Addr().String()), context.DeadlineExceeded)
}
