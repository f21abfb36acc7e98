// Grpc limits the calls that each client makes of each method of a gRPC server.
package main

import (
	"cmp"
	"context"
	"errors"
	"log"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

// admit returns nil if a call may go ahead, and otherwise its status.
func admit(ctx context.Context, limiter *limit.Limiter, method string) error {
	client, err := clientOf(ctx)
	if err != nil {
		return status.Error(codes.Internal, "the client has no IP address")
	}
	decision, err := limiter.Allow(ctx, client+"|"+method, 1)
	switch {
	case ctx.Err() != nil:
		return status.FromContextError(ctx.Err()).Err()
	case err != nil:
		log.Print(err)
		return status.Error(codes.Unavailable, "the rate limit cannot be checked")
	case !decision.Allowed:
		// A client with a retry policy for this code waits as long as this trailer says.
		wait := strconv.FormatInt(decision.RetryAfter.Milliseconds()+1, 10)
		_ = grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", wait)) // it fails only outside a call
		return status.Errorf(codes.ResourceExhausted, "over the limit of %v", decision.Rule)
	}
	return nil
}

// clientOf returns the caller's IPv4 address or IPv6 network. If your callers
// authenticate, return who they are instead.
func clientOf(ctx context.Context) (string, error) {
	caller, _ := peer.FromContext(ctx) // a server's calls always have one
	addr, err := netip.ParseAddrPort(caller.Addr.String())
	if err != nil {
		return "", err
	}
	network, err := addr.Addr().Prefix(min(64, addr.Addr().BitLen()))
	return network.String(), err
}

func newServer(limiter *limit.Limiter) *grpc.Server {
	unary := func(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if err := admit(ctx, limiter, info.FullMethod); err != nil {
			return nil, err
		}
		return next(ctx, request)
	}
	streaming := func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		if err := admit(stream.Context(), limiter, info.FullMethod); err != nil {
			return err
		}
		return next(service, stream)
	}
	return grpc.NewServer(grpc.ChainUnaryInterceptor(unary), grpc.ChainStreamInterceptor(streaming))
}

func run(ctx context.Context) error {
	rdb := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR"), Password: os.Getenv("REDIS_PASSWORD")})
	defer rdb.Close()
	calls, err := aggregator.New(rdb, aggregator.Config{Name: "grpc"})
	if err != nil {
		return err
	}
	limiter, err := limit.New(calls, limit.Config{Rules: []limit.Rule{{Max: 10, Window: time.Minute}}})
	if err != nil {
		return err
	}
	server := newServer(limiter)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer()) // stands for your own service

	listener, err := net.Listen("tcp", cmp.Or(os.Getenv("ADDR"), "localhost:8080"))
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() {
		time.AfterFunc(5*time.Second, server.Stop) // a stream may never end by itself
		server.GracefulStop()
	})
	err = server.Serve(listener)

	closing, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return errors.Join(err, calls.Close(closing))
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
