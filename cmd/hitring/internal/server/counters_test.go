package server

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

func TestOtherCountersOpenOnceAndUpToTheLimit(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	var opened atomic.Int64
	counters := f.counters()
	counters.Open = func(_ context.Context, name string) (*aggregator.Counter, error) {
		if name == "missing" {
			return nil, aggregator.ErrNotFound
		}
		opened.Add(1)
		return f.join(aggregator.Config{Name: name}), nil
	}
	f.serve(counters, Config{})
	hit := func(name string) int { return f.do(http.MethodPost, "/v1/hits?counter="+name, `{"key":"k"}`).Code }

	for range MaxCounters {
		require.Equal(t, http.StatusNotFound, hit("missing"), "a miss takes no room")
	}
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() { assert.Equal(t, http.StatusNoContent, hit("busy")) })
	}
	wg.Wait()
	require.EqualValues(t, 1, opened.Load())
	require.JSONEq(t, `{"count":20}`, f.get("/v1/count?counter=busy&key=k&window=1m").Body.String())

	for i := range MaxCounters - 2 {
		require.Equal(t, http.StatusNoContent, hit(fmt.Sprint("c", i)))
	}
	requireRefusal(t, f.get("/v1/servers?counter=more"), http.StatusServiceUnavailable, "64 counters")
	require.Equal(t, http.StatusNoContent, hit("busy"))
}
