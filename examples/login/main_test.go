package main

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/examples/internal/program"
	"github.com/hitring/hitring/hitringtest"
)

func TestMain(m *testing.M) { program.Main(m, main) }

func try(h http.Handler, account, password string) int {
	form := url.Values{"account": {account}, "password": {password}}
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/login", strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	h.ServeHTTP(w, r)
	return w.Code
}

func TestOf200GuessesAtOnceFiveAreTried(t *testing.T) {
	rdb := program.Redis(t)
	servers := []*program.Process{program.Serve(t, rdb), program.Serve(t, rdb)}
	codes := make([]int, 200)
	var guesses sync.WaitGroup
	for i := range codes {
		guesses.Go(func() { codes[i] = try(servers[i%2].Handler(), "demo", strconv.Itoa(i)) })
	}
	guesses.Wait()
	seen := make(map[int]int)
	for _, code := range codes {
		seen[code]++
	}
	assert.Equal(t, map[int]int{401: 5, 429: 195}, seen)
	for _, server := range servers {
		server.Stop()
	}
}

func start(t *testing.T) (http.Handler, *hitringtest.Fleet) {
	attempts, fleet := hitringtest.New(t, aggregator.Config{})
	handler, err := routes(attempts)
	require.NoError(t, err)
	return handler, fleet
}

func TestOnlyFailuresCountAndOnlyForAWhile(t *testing.T) {
	h, fleet := start(t)
	for range 10 {
		assert.Equal(t, http.StatusOK, try(h, "demo", "open sesame"))
	}
	for _, spelling := range []string{"demo", "Demo", "DEMO", " demo", "demo\r\n"} {
		assert.Equal(t, http.StatusUnauthorized, try(h, spelling, "guess"))
	}
	assert.Equal(t, http.StatusTooManyRequests, try(h, "demo", "open sesame"))
	fleet.Advance(15 * time.Minute)
	assert.Equal(t, http.StatusOK, try(h, "demo", "open sesame"))
}

func TestOneAddressCannotTryManyAccounts(t *testing.T) {
	h, _ := start(t)
	for i := range 50 {
		assert.Equal(t, http.StatusUnauthorized, try(h, strings.Repeat("x", 50*i), "guess"))
	}
	assert.Equal(t, http.StatusTooManyRequests, try(h, "another", "guess"))
}

func TestAnOutageLetsNoGuessThrough(t *testing.T) {
	h, fleet := start(t)
	fleet.StopRedis()
	assert.Equal(t, http.StatusTooManyRequests, try(h, "demo", "guess"))
	fleet.StartRedis()
	assert.Equal(t, http.StatusOK, try(h, "demo", "open sesame"))
}
