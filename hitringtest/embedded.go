package hitringtest

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

var errStopped = errors.New("the test has stopped Redis")

// embedded is a miniredis with its client and clock. As the client's redis.Hook it
// stands before every command, to fail it or to set the server's time for it.
type embedded struct {
	server   *miniredis.Miniredis
	client   *redis.Client
	clock    func() time.Time
	advanced atomic.Int64
	down     atomic.Bool
	setting  sync.Mutex // keeps an older reading of the clock from overwriting a newer
}

func newEmbedded(clock func() time.Time) *embedded {
	e := &embedded{server: miniredis.NewMiniRedis(), clock: clock}
	e.server.SetTime(e.now())
	e.server.ClockTTL(true)
	e.client = redis.NewClient(&redis.Options{
		Dialer: e.dial,
		// With these on, NewClient looks up a host name.
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled, EndpointType: maintnotifications.EndpointTypeNone},
	})
	e.client.AddHook(e)
	return e
}

func (e *embedded) dial(context.Context, string, string) (net.Conn, error) {
	conn, err := e.server.Dial()
	if err != nil {
		return nil, err
	}
	return &bufferedConn{Conn: conn}, nil
}

// bufferedConn writes in the background, in order. A net.Pipe has no buffer, so a long
// pipeline would otherwise wait for a server that is waiting to reply.
type bufferedConn struct {
	net.Conn
	written chan struct{} // closed when the last write is through
}

func (c *bufferedConn) Write(p []byte) (int, error) {
	data, before, done := slices.Clone(p), c.written, make(chan struct{})
	c.written = done
	go func() {
		defer close(done)
		if before != nil {
			<-before
		}
		_, _ = c.Conn.Write(data) // if this fails, so does the read of the reply
	}()
	return len(p), nil
}

func (e *embedded) close() {
	_ = e.client.Close() // it fails only if the test has closed it
	e.server.Close()
}

func (e *embedded) now() time.Time { return e.clock().Add(time.Duration(e.advanced.Load())) }

func (e *embedded) advance(d time.Duration) { e.advanced.Add(int64(d)) }

func (e *embedded) admit(cmds ...redis.Cmder) error {
	if e.down.Load() {
		for _, cmd := range cmds {
			cmd.SetErr(errStopped)
		}
		return errStopped
	}
	e.setting.Lock()
	defer e.setting.Unlock()
	e.server.SetTime(e.now())
	return nil
}

func (*embedded) DialHook(next redis.DialHook) redis.DialHook { return next }

func (e *embedded) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if err := e.admit(cmd); err != nil {
			return err
		}
		return next(ctx, cmd)
	}
}

func (e *embedded) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if err := e.admit(cmds...); err != nil {
			return err
		}
		return next(ctx, cmds)
	}
}
