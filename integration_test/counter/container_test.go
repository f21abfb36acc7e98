package counter_test

import (
	"cmp"
	"net"
	"net/netip"
	"os"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/stretchr/testify/require"
	"github.com/testcontainers/testcontainers-go"
	tcredis "github.com/testcontainers/testcontainers-go/modules/redis"
	"github.com/testcontainers/testcontainers-go/wait"
)

const loopback, redisPort = "127.0.0.1", "6379/tcp"

// startContainer never pulls the image, so that a test run needs no registry.
func startContainer(t *testing.T) backend {
	testcontainers.SkipIfProviderIsNotHealthy(t)
	engine, err := testcontainers.NewDockerClientWithOpts(t.Context())
	require.NoError(t, err)
	defer engine.Close()
	image := cmp.Or(os.Getenv("HITRING_REDIS_IMAGE"), "redis:8-alpine")
	if _, err := engine.ImageInspect(t.Context(), image); err != nil {
		t.Skipf("no Redis container: pull %s, or see scripts/standin-images: %v", image, err)
	}

	onLoopback := testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
		host.PortBindings = network.PortMap{
			network.MustParsePort(redisPort): {{HostIP: netip.MustParseAddr(loopback)}},
		}
	})
	// By default the port is awaited at the host's address as testcontainers
	// guesses it, which need not be loopback.
	ready := testcontainers.WithWaitStrategy(wait.ForLog("Ready to accept connections"), wait.ForMappedPort(redisPort))
	server, err := tcredis.Run(t.Context(), image, onLoopback, ready)
	testcontainers.CleanupContainer(t, server)
	require.NoError(t, err)
	port, err := server.MappedPort(t.Context(), redisPort)
	require.NoError(t, err)
	return backend{addrs: []string{net.JoinHostPort(loopback, port.Port())}}
}
