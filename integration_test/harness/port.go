package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// The range is below the one that systems give to outgoing connections, so
// nothing takes a killed server's port before it restarts.
const firstPort, portCount = 12000, 18000

// FreePort returns a loopback TCP port that is the test's until it ends.
func FreePort(t testing.TB) string {
	t.Helper()
	for range 100 {
		port := strconv.Itoa(firstPort + rand.N(portCount))
		// The UDP port of the same number is a lock that other test processes see.
		lock, err := net.ListenPacket("udp", loopback(port))
		if err != nil {
			continue
		}
		t.Cleanup(func() { lock.Close() })
		if probe, err := net.Listen("tcp", loopback(port)); err == nil {
			probe.Close()
			return port
		}
	}
	t.Fatal("found no free loopback port")
	return ""
}

const host = "127.0.0.1"

func loopback(port string) string { return net.JoinHostPort(host, port) }

func accepts(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}
