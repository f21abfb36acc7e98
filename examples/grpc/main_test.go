package main

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/hitring/hitring/examples/internal/program"
)

func TestMain(m *testing.M) { program.Main(m, main) }

func TestEachMethodHasItsLimit(t *testing.T) {
	p := program.Serve(t, program.Redis(t))
	conn, err := grpc.NewClient("passthrough:///"+p.Addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	client, request := grpc_health_v1.NewHealthClient(conn), &grpc_health_v1.HealthCheckRequest{}

	unary := func() (trailer metadata.MD, err error) {
		_, err = client.Check(t.Context(), request, grpc.Trailer(&trailer))
		return trailer, err
	}
	streaming := func() (metadata.MD, error) {
		stream, err := client.Watch(t.Context(), request)
		require.NoError(t, err)
		if _, err = stream.Recv(); err != nil {
			return stream.Trailer(), err
		}
		return nil, nil
	}
	for _, call := range []func() (metadata.MD, error){unary, streaming} {
		for range 10 {
			_, err := call()
			require.NoError(t, err)
		}
		trailer, err := call()
		require.Equal(t, codes.ResourceExhausted, status.Code(err))
		wait, err := time.ParseDuration(trailer.Get("grpc-retry-pushback-ms")[0] + "ms")
		require.NoError(t, err)
		assert.InDelta(t, 45, wait.Seconds(), 16)
	}
	require.NoError(t, conn.Close())
	p.Stop()
}

func TestAClientIsAnAddressOrAnIPv6Network(t *testing.T) {
	for addr, want := range map[string]string{
		"192.0.2.1:5":          "192.0.2.1/32",
		"[::ffff:192.0.2.1]:5": "192.0.2.1/32",
		"[2001:db8::7]:5":      "2001:db8::/64",
	} {
		got, err := clientOf(peer.NewContext(t.Context(), &peer.Peer{Addr: net.TCPAddrFromAddrPort(netip.MustParseAddrPort(addr))}))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
