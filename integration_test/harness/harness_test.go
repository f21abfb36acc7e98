package harness_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

// bump looks to the proxy like a write but is not idempotent, so the count in
// Redis is the number of copies that arrived.
const bump = "return redis.call('INCR', KEYS[1])"

var bumpArgs = []any{"mark", "version", "add"}

func TestProxyDeliversWhatItSays(t *testing.T) {
	server := harness.Redis(t)
	proxy := harness.NewProxy(t, server.Addr())
	rdb := proxy.Client()
	write := func() error { return rdb.Eval(t.Context(), bump, []string{"n"}, bumpArgs...).Err() }
	arrived := func() string { return rdb.Get(t.Context(), "n").Val() }

	proxy.DropNextRequest()
	require.NoError(t, write())
	require.Equal(t, "1", arrived(), "only the resend")

	proxy.DropNextReply()
	require.NoError(t, write())
	require.Equal(t, "3", arrived(), "the first copy and the resend")

	require.Equal(t, 2, proxy.Replay())
	require.Equal(t, "5", arrived())

	done := make(chan error)
	for _, step := range []struct {
		hold          func()
		during, after string
	}{{proxy.HoldRequests, "5", "6"}, {proxy.HoldReplies, "7", "7"}} {
		step.hold()
		go func() { done <- write() }()
		proxy.AwaitCaught(1)
		require.Equal(t, step.during, arrived())
		proxy.Release()
		require.NoError(t, <-done)
		require.Equal(t, step.after, arrived())
	}

	proxy.Cut()
	require.Error(t, write())
	proxy.Restore()
	require.Equal(t, "7", arrived())
}
