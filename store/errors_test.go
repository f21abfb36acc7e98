package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMisconfiguredIsWhatWaitingWillNotCure(t *testing.T) {
	single, server := newStore(t)
	once := redis.NewClient(&redis.Options{Addr: server.Addr(), MaxRetries: -1})
	defer once.Close()
	reply := func(text string) error {
		server.SetError(text)
		return once.Ping(t.Context()).Err()
	}
	rdb := redis.NewClusterClient(&redis.ClusterOptions{}) // it has nowhere to connect to
	defer rdb.Close()
	clustered, err := New(rdb, "", "api", "W")
	require.NoError(t, err)
	for want, failures := range map[[2]bool][]error{
		{true, true}: {
			reply("NOAUTH Authentication required."),
			reply("WRONGPASS invalid username-password pair or user is disabled."),
			reply("NOPERM this user has no permissions to run the 'evalsha' command"),
			reply("ERR The user executing the script can't run this command or subcommand"),
			reply("ERR unknown command 'evalsha'"),
			reply("ERR DB index is out of range"),
			reply("ERR This instance has cluster support disabled"),
			&tls.CertificateVerificationError{Err: io.EOF},
		},
		{true, false}: {reply("MOVED 512 127.0.0.1:7000")},
		{false, false}: {
			io.EOF, context.DeadlineExceeded, errors.New("a proxy's unknown command"),
			reply("LOADING Redis is loading the dataset in memory"),
			reply("OOM command not allowed when used memory > 'maxmemory'."),
			reply("BUSY Redis is busy running a script."),
			reply("CLUSTERDOWN The cluster is down"),
			reply("ERR max number of clients reached"),
		},
	} {
		for _, failure := range failures {
			for _, err := range []error{failure, fmt.Errorf("flushing: %w", failure)} {
				assert.Equal(t, want, [2]bool{single.Misconfigured(err), clustered.Misconfigured(err)}, err)
			}
		}
	}
	assert.False(t, single.Misconfigured(nil))
}
