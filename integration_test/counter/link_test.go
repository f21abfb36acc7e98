package counter_test

import (
	"context"
	"fmt"
	"net"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"

	"github.com/hitring/hitring/integration_test/harness"
)

// link is one client's way to Redis: a proxy for each server, by that server's address.
type link map[string]*harness.Proxy

// faultyClient returns a client and the link that all its traffic takes.
func (s *counterSuite) faultyClient() (redis.UniversalClient, link) {
	l := make(link)
	for _, addr := range s.backend.addrs {
		l[addr] = harness.NewProxy(s.T(), addr)
	}
	return s.distant(s.backend.connect(s.T(), l.dial)), l
}

func (l link) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	proxy, ok := l[addr]
	if !ok {
		return nil, fmt.Errorf("%s is not one of the test's servers", addr)
	}
	return new(net.Dialer).DialContext(ctx, network, proxy.Addr())
}

// set puts a fault, or its end, on the way to every server.
func (l link) set(fault func(*harness.Proxy)) {
	for _, proxy := range l {
		fault(proxy)
	}
}

func (l link) sum(count func(*harness.Proxy) int) (sum int) {
	for _, proxy := range l {
		sum += count(proxy)
	}
	return sum
}

func (l link) cut()     { l.set((*harness.Proxy).Cut) }
func (l link) restore() { l.set((*harness.Proxy).Restore) }

// awaitCaught waits until the link's fault has struck a write.
func (s *counterSuite) awaitCaught(l link) {
	s.T().Helper()
	s.eventually(func(t *assert.CollectT) { assert.Positive(t, l.sum((*harness.Proxy).Caught)) })
}

// replay delivers a late copy of each write that a fault has struck.
func (s *counterSuite) replay(l link) {
	s.T().Helper()
	s.Require().Positive(l.sum((*harness.Proxy).Replay))
}
