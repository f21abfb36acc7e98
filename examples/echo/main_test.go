package main

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/examples/internal/program"
	"github.com/hitring/hitring/middleware"
)

func TestMain(m *testing.M) { program.Main(m, main) }

func TestRoutesAreCountedAndOneIsLimited(t *testing.T) {
	rdb := program.Redis(t)
	p := program.Serve(t, rdb)
	assert.Equal(t, "user 7\n", program.Get(p.Handler(), "/users/7").Body.String())
	assert.Equal(t, map[int]int{200: 9, 429: 2}, program.Statuses(11, p.Handler(), "/users/8"))
	assert.Equal(t, map[int]int{204: 11}, program.Statuses(11, p.Handler(), "/health"))
	assert.Equal(t, http.StatusNotFound, program.Get(p.Handler(), "/invented").Code)
	p.Stop()

	top, err := program.Counter(t, rdb, aggregator.Config{Name: "routes"}).Top(t.Context(), time.Hour, 10)
	require.NoError(t, err)
	assert.Equal(t, []aggregator.Entry{{Key: "/users/:id", Count: 12}, {Key: "/health", Count: 11}, {Key: middleware.NoKey, Count: 1}}, top)
}
