package main

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/examples/internal/program"
	"github.com/hitring/hitring/hitringtest"
)

func TestMain(m *testing.M) { program.Main(m, main) }

const header = "X-API-Key"

func TestTwoServersShareEachCustomersPlan(t *testing.T) {
	rdb := program.Redis(t)
	a, b := program.Serve(t, rdb), program.Serve(t, rdb)
	assert.Equal(t, "10", program.Get(a.Handler(), "/report", header, "free-key").Header().Get("X-RateLimit-Remaining"))
	assert.Equal(t, map[int]int{200: 10, 429: 2}, program.Statuses(12, b.Handler(), "/search", header, "free-key"))
	assert.Equal(t, map[int]int{200: 5}, program.Statuses(5, b.Handler(), "/report", header, "pro-key"))
	assert.Equal(t, http.StatusUnauthorized, program.Get(a.Handler(), "/search", header, "invented").Code)
	a.Stop()
	b.Stop()
}

func TestTheQuotaReturnsOnTheBillingDate(t *testing.T) {
	usage, fleet := hitringtest.New(t, usageConfig)
	handler, err := routes(usage)
	require.NoError(t, err)
	require.NoError(t, usage.Add("customer-1", 995))
	fleet.Advance(13 * 24 * time.Hour) // to the 14th

	refused := program.Get(handler, "/report", header, "free-key")
	assert.Equal(t, http.StatusTooManyRequests, refused.Code)
	assert.Equal(t, "86400", refused.Header().Get("Retry-After"))
	assert.Equal(t, map[int]int{200: 5, 429: 1}, program.Statuses(6, handler, "/search", header, "free-key"))

	fleet.Advance(24 * time.Hour)
	assert.Equal(t, http.StatusOK, program.Get(handler, "/report", header, "free-key").Code)
}
