package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
)

// What HELLO calls the servers that need a client of their own.
const clusterMode, sentinelMode = "cluster", "sentinel"

// Client returns a client of the kind that the URL names, without contacting Redis.
func (t *Target) Client() redis.UniversalClient {
	switch {
	case t.sentinel != nil:
		return redis.NewFailoverClient(t.sentinel)
	case t.cluster != nil:
		return redis.NewClusterClient(t.cluster)
	}
	return redis.NewClient(t.single)
}

// Dial is Client, except that it asks a lone address what it is, so that any
// node's plain URL reaches its whole Cluster. Its errors wrap
// aggregator.ErrUnavailable, or ErrInvalid if the URL does not suit the server.
func (t *Target) Dial(ctx context.Context) (redis.UniversalClient, error) {
	rdb := t.Client()
	if t.single == nil {
		return rdb, nil
	}
	// go-redis does not watch a context while it waits on a socket.
	stop := context.AfterFunc(ctx, func() { _ = rdb.Close() })
	mode, err := askMode(ctx, rdb, t.single.Protocol)
	if !stop() {
		err = ctx.Err()
	}
	if err == nil && mode != clusterMode && mode != sentinelMode {
		return rdb, nil
	}
	_ = rdb.Close() // it has written nothing
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", aggregator.ErrUnavailable, err)
	case mode == sentinelMode:
		return nil, fmt.Errorf("%w: %s is a Sentinel: add ?master_name=NAME to the URL", aggregator.ErrInvalid, t)
	}
	if err := t.asCluster(); err != nil {
		return nil, fmt.Errorf("%w: %s is in a Cluster, and %w", aggregator.ErrInvalid, t, err)
	}
	return t.Client(), nil
}

// askMode uses HELLO, which no ACL can forbid. It goes in a pipeline because
// go-redis keeps separate connections for those, and all that follows is one.
//
// Proxies refuse HELLO, each in its own words. So whatever refuses it and yet
// tells the time is taken for a proxy, which stands for one server and has no mode.
func askMode(ctx context.Context, rdb redis.UniversalClient, protocol int) (string, error) {
	hello := redis.NewMapStringInterfaceCmd(ctx, "hello", protocol)
	_, err := rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.Process(ctx, hello) })
	if isReply(err) {
		// HELLO goes again, in case its refusal was a passing one.
		hello = redis.NewMapStringInterfaceCmd(ctx, "hello", protocol)
		clock := redis.NewTimeCmd(ctx, "time")
		_, err = rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.BatchProcess(ctx, hello, clock) })
		if isReply(hello.Err()) {
			err = clock.Err()
		}
	}
	mode, _ := hello.Val()["mode"].(string)
	return mode, err
}

// isReply reports whether err is the server's own answer, and no fault of the network.
func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// Rejected reports whether err is about credentials or certificates, so that
// waiting will not help.
func Rejected(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || redis.IsAuthError(err) || redis.IsPermissionError(err)
}
