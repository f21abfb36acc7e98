package harness

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Proxy stands between clients and one Redis, and mistreats their traffic.
//
// Most of its faults strike only a write: a pipeline that offers a batch to a
// bucket. Reads, clock checks and registry beats on other connections pass. To
// drop something it closes the connection, so go-redis sends again at once, up to
// three times. One fault is in force at a time, and each call replaces the last.
//
// It does not carry pub/sub.
type Proxy struct {
	t        testing.TB
	listener net.Listener
	target   string
	relays   sync.WaitGroup

	mu       sync.Mutex
	fault    fault
	left     int           // how many more times the fault strikes
	caught   int           // how many times it has
	lifted   chan struct{} // closed when the fault is replaced
	random   *rand.Rand    // for scramble
	rate     float64
	captured []request
	clients  map[net.Conn]struct{}
}

type fault int

const (
	none fault = iota
	dropRequest
	dropReply
	holdRequest
	holdReply
	double
	late
	scramble
	silence
	cut
)

const always = math.MaxInt

// NewProxy starts a proxy for target that passes everything.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", loopback("0"))
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{t: t, listener: listener, target: target, lifted: make(chan struct{}), clients: map[net.Conn]struct{}{}}
	p.relays.Go(p.accept)
	t.Cleanup(func() {
		listener.Close()
		p.Cut()
		p.relays.Wait()
	})
	return p
}

// Addr returns the address for clients to dial.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Client returns a new client of the proxy, with default options.
func (p *Proxy) Client() *redis.Client {
	return closeWithTest(p.t, redis.NewClient(&redis.Options{Addr: p.Addr()}))
}

// DropNextRequest keeps the next write from reaching Redis.
func (p *Proxy) DropNextRequest() { p.set(dropRequest, 1) }

// DropNextReply lets Redis apply the next write, and loses its reply.
func (p *Proxy) DropNextReply() { p.set(dropReply, 1) }

// DropRequests keeps every write from reaching Redis, until Restore.
func (p *Proxy) DropRequests() { p.set(dropRequest, always) }

// DropReplies lets Redis apply every write and loses the replies, until Restore.
func (p *Proxy) DropReplies() { p.set(dropReply, always) }

// HoldRequests keeps every write waiting short of Redis, until Release. A held
// write is then delivered even if its client has given up.
func (p *Proxy) HoldRequests() { p.set(holdRequest, always) }

// HoldReplies lets Redis apply every write, and keeps the replies until Release.
func (p *Proxy) HoldReplies() { p.set(holdReply, always) }

// Silence accepts connections and answers nothing on any, until Restore.
func (p *Proxy) Silence() { p.set(silence, always) }

// Cut closes every connection, and each new one, until Restore.
func (p *Proxy) Cut() { p.set(cut, always) }

// Scramble mistreats that share of the writes, until Restore. Each loses its
// request or its reply, arrives twice, or fails and arrives after later ones.
func (p *Proxy) Scramble(seed uint64, rate float64) {
	p.mu.Lock()
	p.random, p.rate = rand.New(rand.NewPCG(seed, 0)), rate
	p.mu.Unlock()
	p.set(scramble, always)
}

// Restore ends the fault, and sends on whatever it held.
func (p *Proxy) Restore() { p.set(none, 0) }

// Release is Restore, by the name that suits a hold.
func (p *Proxy) Release() { p.Restore() }

func (p *Proxy) set(f fault, times int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault, p.left = f, times
	if f != none {
		p.caught = 0
	}
	if f == cut {
		for client := range p.clients {
			client.Close()
		}
	}
	close(p.lifted)
	p.lifted = make(chan struct{})
}

// Caught returns how many requests the latest fault has struck.
func (p *Proxy) Caught() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.caught
}

// AwaitCaught waits until the latest fault has struck n requests. For a fault
// on replies, Redis has then run them.
func (p *Proxy) AwaitCaught(n int) {
	p.t.Helper()
	Await(p.t, "the proxy to catch a request", func() error {
		if caught := p.Caught(); caught < n {
			return fmt.Errorf("it has caught %d of %d", caught, n)
		}
		return nil
	})
}

// Replay sends Redis a late copy of every write that a fault has struck, newest
// first, and returns their number once Redis has run them.
func (p *Proxy) Replay() int {
	p.t.Helper()
	p.mu.Lock()
	captured := p.captured
	p.mu.Unlock()
	for i := range captured {
		if err := p.deliver(captured[len(captured)-1-i]); err != nil {
			p.t.Fatalf("replaying a write: %v", err)
		}
	}
	return len(captured)
}
