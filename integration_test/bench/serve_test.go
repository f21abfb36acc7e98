package bench

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

// peerRedisVariable, beside emptyServerVariable, has the baseline server call redis_rate.
const peerRedisVariable = "HITRING_BENCH_PEER_REDIS"

// serveTheirLimits is the least that a handler around redis_rate would do for each path.
func serveTheirLimits(addr, redisAddr string) {
	l := redis_rate.NewLimiter(redis.NewClient(&redis.Options{Addr: redisAddr, PoolSize: 64}))
	http.HandleFunc("/v1/allow", func(w http.ResponseWriter, r *http.Request) {
		var ask struct{ Key string }
		check(json.NewDecoder(r.Body).Decode(&ask))
		result := must(l.Allow(r.Context(), ask.Key, theirRoomy))
		fmt.Fprintf(w, `{"allowed":%t,"remaining":%d}`, result.Allowed > 0, result.Remaining)
	})
	http.HandleFunc("/v1/gate", func(w http.ResponseWriter, r *http.Request) {
		must(l.Allow(r.Context(), r.Header.Get("X-Forwarded-For"), theirRoomy))
		w.WriteHeader(http.StatusNoContent)
	})
	log.Fatal(http.ListenAndServe(addr, nil))
}

// baseline starts this binary as an HTTP server, and returns its address.
func baseline(b *testing.B, env ...string) string {
	addr := "127.0.0.1:" + harness.FreePort(b)
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(append(os.Environ(), env...), emptyServerVariable+"="+addr)
	harness.Spawn(b, cmd)
	return addr
}

func BenchmarkServeLimits(b *testing.B) {
	const connections = 64
	server, keys := quietRedis(b), keysOf(1024, 12)
	addr := "127.0.0.1:" + harness.FreePort(b)
	harness.Spawn(b, exec.Command(harness.Command(b), "serve", "--redis", "redis://"+server.Addr(), "--name", "limits", "--listen", addr,
		"--token", "secret", "--gate-token", "porter", "--limit-timeout", "5s", "--on-outage", "deny"))
	empty, theirs := baseline(b), baseline(b, peerRedisVariable+"="+server.Addr())

	rules := roomy.Rules[0].String()
	asks, visits := make([][]byte, len(keys)), make([][]byte, len(keys))
	for i, key := range keys {
		asks[i] = postRequest("/v1/allow", `{"key":"`+key+`","rules":"`+rules+`"}`, "Authorization: Bearer secret\r\n")
		visits[i] = fmt.Appendf(nil, "GET /v1/gate?rules=%s&token=porter HTTP/1.1\r\nHost: localhost\r\nX-Forwarded-For: 10.0.%d.%d\r\n\r\n", rules, i/256, i%256)
	}
	var sent int64
	for what, requests := range map[string][][]byte{"POST /v1/allow, 64 connections": asks, "GET /v1/gate, 64 connections": visits} {
		ours := send(b, addr, connections, requests)
		counted := func(n int) { ours(n); sent += int64(n) }
		costs := race(500*time.Millisecond, 7, counted, send(b, empty, connections, requests), send(b, theirs, connections, requests))
		compare(what, costs[0].ns, "an empty handler", costs[1].ns, "ns", 0.5)
		compare(what, costs[0].ns, "a handler that calls redis_rate", costs[2].ns, "ns", 1)
	}
	// A refusal is a 200 too, so see that all were admitted.
	expect(sent, must(newCounter(b, server.Client(), aggregator.Config{Name: "limits"}).Total(b.Context(), 5*time.Minute)))
}
