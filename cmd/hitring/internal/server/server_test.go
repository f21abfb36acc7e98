package server

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

func TestListenRefusesAnUnsafeConfig(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	for cfg, cause := range map[Config]string{
		{Listen: ":0"}:                             "needs a token",
		{Listen: "0.0.0.0:0"}:                      "needs a token",
		{Listen: "[::]:0"}:                         "needs a token",
		{Listen: "8080"}:                           "host and port",
		{Listen: "127.0.0.1:0", Token: "s3cret\n"}: "line breaks",
	} {
		_, err := Listen(f.counters(), cfg)
		require.ErrorIs(t, err, aggregator.ErrInvalid, cfg.Listen)
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), "s3cret")
	}
}

func TestServeFinishesARequestUnderWay(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	s, err := Listen(f.counters(), Config{Listen: "127.0.0.1:0", Logger: quiet})
	require.NoError(t, err)
	draining := make(chan struct{})
	s.http.RegisterOnShutdown(func() { close(draining) })
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	served := make(chan error, 1)
	go func() { served <- s.Serve(ctx) }()

	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL(), "http://"))
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	replies := bufio.NewReader(conn)
	exchange := func(text string) int {
		_, err := fmt.Fprint(conn, text)
		require.NoError(t, err)
		reply, err := http.ReadResponse(replies, nil)
		require.NoError(t, err)
		defer reply.Body.Close()
		return reply.StatusCode
	}

	// The 100 shows that the handler has begun to read.
	require.Equal(t, http.StatusContinue, exchange("POST /v1/hits HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 11\r\n\r\n"))
	stop()
	select {
	case <-draining:
	case err := <-served:
		t.Fatalf("Serve returned %v with a request under way", err)
	}
	require.Equal(t, http.StatusNoContent, exchange(`{"key":"k"}`))
	require.NoError(t, <-served)
	require.EqualValues(t, 1, f.counter.Stats().Accepted)
}
