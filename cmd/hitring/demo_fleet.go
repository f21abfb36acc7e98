package main

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
)

// demoPaths are the demo's keys, most popular first.
var demoPaths = [...]string{
	"/", "/search", "/api/items", "/login", "/cart", "/api/prices", "/checkout", "/account",
	"/help", "/api/reviews", "/signup", "/logout", "/feed.xml", "/about", "/robots.txt",
}

// demoFleet is three servers that share nothing but Redis.
type demoFleet struct {
	servers [3]demoServer
	trips   tripCounter
	viewer  *aggregator.Counter // for the dashboard and the final count
}

type demoServer struct {
	counter *aggregator.Counter
	sent    atomic.Int64 // kept apart from the Counter, to check it
}

func newDemoFleet(ctx context.Context, a *app, name string) (*demoFleet, error) {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	f := new(demoFleet)
	for i := range f.servers {
		rdb := a.own(a.target.Client())
		rdb.AddHook(&f.trips)
		c, err := join(ctx, rdb, aggregator.Config{Name: name, Prefix: a.Prefix, Logger: a.log})
		if err != nil {
			return nil, err
		}
		f.servers[i].counter = a.ownIdle(c) // in case the demo ends before its traffic begins
	}
	viewer, err := a.openNamed(ctx, name)
	if err != nil {
		return nil, err
	}
	f.viewer = a.ownIdle(viewer)
	return f, nil
}

// sendTraffic has each server take hits at its own pace until ctx ends.
func (f *demoFleet) sendTraffic(ctx context.Context) {
	var wg sync.WaitGroup
	for i := range f.servers {
		wg.Go(func() { f.servers[i].takeHits(ctx, i+1) })
	}
	wg.Wait()
}

// takeHits averages about 10,000 hits a second times number, in slow waves.
func (s *demoServer) takeHits(ctx context.Context, number int) {
	popularity := rand.NewZipf(rand.New(rand.NewPCG(uint64(number), 0)), 1.3, 1.5, uint64(len(demoPaths)-1))
	for start := time.Now(); pause(ctx, 10*time.Millisecond); {
		wave := 1 + math.Sin(time.Since(start).Seconds()/float64(1+number))/2
		burst := int64(100 * float64(number) * wave)
		for range burst {
			s.counter.Hit(demoPaths[popularity.Uint64()])
		}
		s.sent.Add(burst)
	}
}

func (f *demoFleet) sent() (n int64) {
	for i := range f.servers {
		n += f.servers[i].sent.Load()
	}
	return n
}

func (f *demoFleet) close() error {
	var (
		wg   sync.WaitGroup
		errs [len(f.servers)]error
	)
	for i := range f.servers {
		wg.Go(func() { errs[i] = drain(f.servers[i].counter, defaultGrace) })
	}
	wg.Wait()
	return errors.Join(errs[:]...)
}

// tripCounter is a redis.Hook that counts each command or pipeline as one round trip.
type tripCounter struct{ atomic.Int64 }

func (*tripCounter) DialHook(next redis.DialHook) redis.DialHook { return next }

func (t *tripCounter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		t.Add(1)
		return next(ctx, cmd)
	}
}

func (t *tripCounter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		t.Add(1)
		return next(ctx, cmds)
	}
}
