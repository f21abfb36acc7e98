package store

import (
	"context"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/redis/go-redis/v9"
)

const (
	// These stay under the 10 connections to a server that go-redis keeps for pipelines.
	serverPipelines, shardPipelines = 8, 2

	maxMergedCommands = 4096

	// maxGateWait keeps connections that have gone silent from holding up the rest.
	maxGateWait = 250 * time.Millisecond
)

// gate bounds the pipelines that all Stores of one client have in flight. Those
// that come while it is full share the next, so hundreds of counters or callers
// wait about one round trip for a connection, and not one for each ten of them.
type gate struct {
	inFlight chan struct{}
	loaded   atomic.Bool // the write script has been sent this way

	mu   sync.Mutex
	next *merged
}

type merged struct {
	cmds []redis.Cmder
	done chan struct{}
}

// send is not held up by a nil gate.
func (g *gate) send(ctx context.Context, rdb redis.UniversalClient, cmds []redis.Cmder) {
	if g == nil {
		send(ctx, rdb, cmds)
		return
	}
	select {
	case g.inFlight <- struct{}{}:
		send(ctx, rdb, cmds)
		<-g.inFlight
		return
	default:
	}
	m, first := g.join(cmds)
	if !first {
		<-m.done
		return
	}
	defer close(m.done)
	select {
	case g.inFlight <- struct{}{}:
		defer func() { <-g.inFlight }()
	case <-time.After(maxGateWait):
	}
	g.mu.Lock()
	if g.next == m {
		g.next = nil
	}
	g.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), TripTimeout)
	defer cancel()
	send(ctx, rdb, m.cmds)
}

func (g *gate) join(cmds []redis.Cmder) (m *merged, first bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if first = g.next == nil || len(g.next.cmds) >= maxMergedCommands; first {
		g.next = &merged{done: make(chan struct{})}
	}
	g.next.cmds = append(g.next.cmds, cmds...)
	return g.next, first
}

// gates are one client's. On a cluster each shard has its own, so that a dead
// primary holds up no other.
type gates struct {
	client     redis.UniversalClient // so that no other takes its address
	server     gate                  // on a cluster, the one with the registry
	shards     []gate
	beatLoaded atomic.Bool
	sharing    sharing
}

// The map goes by a client's address. Holding the client would keep alive all that
// its hooks refer to, which may well be a Counter, and so the gates themselves.
var (
	gatesMu       sync.Mutex
	gatesByClient = make(map[uintptr]weak.Pointer[gates])
)

func gatesOf(rdb redis.UniversalClient, clustered bool) *gates {
	client := reflect.ValueOf(rdb)
	if client.Kind() != reflect.Pointer {
		return newGates(clustered)
	}
	gatesMu.Lock()
	defer gatesMu.Unlock()
	g := gatesByClient[client.Pointer()].Value()
	if g == nil {
		g = newGates(clustered)
		g.client = rdb
		gatesByClient[client.Pointer()] = weak.Make(g)
		runtime.AddCleanup(g, forgetGates, client.Pointer())
	}
	return g
}

func newGates(clustered bool) *gates {
	g := &gates{server: gate{inFlight: make(chan struct{}, serverPipelines)}}
	if clustered {
		g.shards = make([]gate, Shards)
		for i := range g.shards {
			g.shards[i].inFlight = make(chan struct{}, shardPipelines)
		}
	}
	return g
}

func forgetGates(client uintptr) {
	gatesMu.Lock()
	defer gatesMu.Unlock()
	if gatesByClient[client].Value() == nil {
		delete(gatesByClient, client)
	}
}

// of returns the gate of a round trip, or nil if that spans a cluster's shards.
func (g *gates) of(writes []Write, reads []*Read) *gate {
	if g.shards == nil {
		return &g.server
	}
	var shards [2]int
	if len(writes) > 0 {
		shards = [2]int{writes[0].Bucket.Shard, writes[len(writes)-1].Bucket.Shard}
	} else {
		shards = [2]int{reads[0].Bucket.Shard, reads[len(reads)-1].Bucket.Shard}
	}
	if shards[0] != shards[1] {
		return nil
	}
	return &g.shards[shards[0]]
}
