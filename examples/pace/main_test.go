package main

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/examples/internal/program"
	"github.com/hitring/hitring/hitringtest"
)

func TestMain(m *testing.M) { program.Main(m, main) }

// provider notes when each request arrives.
type provider struct {
	mu       sync.Mutex
	arrivals []time.Time
}

func (p *provider) ServeHTTP(http.ResponseWriter, *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.arrivals = append(p.arrivals, time.Now())
}

func (p *provider) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	p.ServeHTTP(w, r)
	return w.Result(), nil
}

func TestTwoProcessesShareThePace(t *testing.T) {
	rdb, server := program.Redis(t), httptest.NewServer(new(provider))
	defer server.Close()
	began, urls := time.Now(), program.Options{Args: slices.Repeat([]string{server.URL}, 11)}
	a, b := program.Start(t, rdb, urls), program.Start(t, rdb, urls)
	assert.Equal(t, strings.Repeat("200 "+server.URL+"\n", 22), a.Wait(0)+b.Wait(0))
	assert.Greater(t, time.Since(began), 2*time.Second, "the 21st call belongs in the third second")
}

func TestNoSecondSeesMoreThanTenCallsEvenInAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, fleet := hitringtest.New(t, aggregator.Config{TestClock: time.Now})
		var api provider
		var workers errgroup.Group
		for _, counter := range []*aggregator.Counter{calls, fleet.AddServer()} {
			client, err := pacedClient(counter, &api)
			require.NoError(t, err)
			workers.Go(func() error { return fetchAll(t.Context(), client, slices.Repeat([]string{"http://api.test"}, 25)) })
		}
		time.Sleep(1500 * time.Millisecond)
		fleet.StopRedis()
		time.Sleep(3 * time.Second)
		fleet.StartRedis()
		require.NoError(t, workers.Wait())

		require.Len(t, api.arrivals, 50)
		for i, at := range api.arrivals[10:] {
			assert.GreaterOrEqual(t, at.Sub(api.arrivals[i]), time.Second)
		}
	})
}
