package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/metrics"
)

// MaxCounters is the most that one Server serves. Each has its own memory and flushes.
const MaxCounters = 64

// Counters are what a Server serves. The caller closes them after Serve.
type Counters struct {
	// Named are served from the start. A request that names no counter gets the first.
	Named []*aggregator.Counter

	// List and Open, if set, let requests reach the other counters in Redis. Open
	// returns an ErrNotFound for one that does not exist, and succeeds once for a name.
	List func(context.Context) ([]aggregator.Info, error)
	Open func(ctx context.Context, name string) (*aggregator.Counter, error)
}

// catalog finds the api of the counter that a request names.
type catalog struct {
	source   Counters
	named    []*api
	registry *prometheus.Registry
	scans    *semaphore.Weighted // one bound for all, since they share a Redis
	exports  *semaphore.Weighted
	listing  shared[struct{}, []string]
	opening  singleflight.Group
	room     *semaphore.Weighted // for counters that are open or being opened

	mu   sync.RWMutex
	open map[string]*api
}

func newCatalog(source Counters, registry *prometheus.Registry) (*catalog, error) {
	c := &catalog{
		source: source, registry: registry, open: make(map[string]*api),
		scans: semaphore.NewWeighted(maxScans), exports: semaphore.NewWeighted(maxExports), room: semaphore.NewWeighted(MaxCounters),
	}
	if !c.room.TryAcquire(int64(len(source.Named))) {
		return nil, fmt.Errorf("%w: one process serves at most %d counters", aggregator.ErrInvalid, MaxCounters)
	}
	c.listing.load = func(ctx context.Context, _ struct{}) ([]string, error) { return c.readNames(ctx) }
	for _, counter := range source.Named {
		a, err := c.add(counter)
		if err != nil {
			return nil, err
		}
		c.named = append(c.named, a)
	}
	return c, nil
}

func (c *catalog) add(counter *aggregator.Counter) (*api, error) {
	collector, err := metrics.NewCollector(counter, metrics.Options{})
	if err != nil {
		return nil, err
	}
	a := newAPI(counter, c.scans)
	if err := errors.Join(c.registry.Register(collector), c.registry.Register(a.decisions)); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[counter.Info().Name] = a
	return a, nil
}

func (c *catalog) lookup(name string) *api {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.open[name]
}

// find takes the parameter "counter", which is empty if it was not given.
func (c *catalog) find(name string) (*api, error) {
	switch {
	case name == "" && len(c.named) > 0:
		return c.named[0], nil
	case name == "":
		return nil, badInput("counter is missing, and this server has no default; /v1/counters lists the choices")
	}
	if a := c.lookup(name); a != nil {
		return a, nil
	}
	if c.source.Open == nil {
		return nil, refuse(http.StatusNotFound, "this server has no counter %.200q; /v1/counters lists the choices", name)
	}
	a, err, _ := c.opening.Do(name, func() (any, error) { return c.openOther(name) })
	return a.(*api), err
}

// openOther runs apart from any request, so a caller who leaves fails no other.
func (c *catalog) openOther(name string) (*api, error) {
	if a := c.lookup(name); a != nil {
		return a, nil
	}
	if !c.room.TryAcquire(1) {
		return nil, refuse(http.StatusServiceUnavailable, "this server has %d counters open, which is its limit", MaxCounters)
	}
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	counter, err := c.source.Open(ctx, name)
	if err != nil {
		c.room.Release(1)
		return nil, err
	}
	return c.add(counter)
}

// readNames returns the counters that a request can name, in order.
func (c *catalog) readNames(ctx context.Context) ([]string, error) {
	names := []string{}
	if c.source.List != nil {
		ctx, cancel := context.WithTimeout(ctx, queryTimeout)
		defer cancel()
		infos, err := c.source.List(ctx)
		if err != nil {
			return nil, err
		}
		for _, info := range infos {
			names = append(names, info.Name)
		}
	}
	for _, counter := range c.source.Named {
		names = append(names, counter.Info().Name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

type countersBody struct {
	Counters []string `json:"counters"`
	Default  string   `json:"default,omitempty"`
}

func (c *catalog) counters(ctx context.Context, _ params) (body countersBody, err error) {
	if len(c.named) > 0 {
		body.Default = c.source.Named[0].Info().Name
	}
	body.Counters, err = c.readNames(ctx)
	return body, err
}

// ofCounter makes a route of a query on the counter that the request names.
func ofCounter[T any](c *catalog, query func(*api, context.Context, params) (T, error), names ...string) func(http.ResponseWriter, *http.Request) error {
	return answer(func(ctx context.Context, p params) (body T, err error) {
		a, err := c.find(p.Get("counter"))
		if err != nil {
			return body, err
		}
		return query(a, ctx, p)
	}, append(names, "counter")...)
}
