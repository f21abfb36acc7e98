package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

// emptyServerVariable turns this binary into the baseline HTTP server, so that
// it runs in a process of its own, as hitring's does.
const emptyServerVariable = "HITRING_BENCH_EMPTY_SERVER"

func serveBaseline(addr string) {
	if redisAddr := os.Getenv(peerRedisVariable); redisAddr != "" {
		serveTheirLimits(addr, redisAddr)
	}
	log.Fatal(http.ListenAndServe(addr, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
}

func postRequest(path, body, headers string) []byte {
	return fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: localhost\r\n%sContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", path, headers, len(body), body)
}

func post(b *testing.B, addr string, connections int, bodies []string) work {
	requests := make([][]byte, len(bodies))
	for i, body := range bodies {
		requests[i] = postRequest("/v1/hits", body, "")
	}
	return send(b, addr, connections, requests)
}

// send writes prepared requests to plain connections, since net/http's client
// would cost more than the servers that it measures.
func send(b *testing.B, addr string, connections int, requests [][]byte) work {
	harness.Await(b, "the server", func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return split(connections, func(from, to int) {
		conn := must(net.Dial("tcp", addr))
		defer conn.Close()
		replies := bufio.NewReader(conn)
		for i := from; i < to; i++ {
			must(conn.Write(requests[i%len(requests)]))
			reply, err := http.ReadResponse(replies, nil)
			check(err)
			must(io.Copy(io.Discard, reply.Body))
			check(reply.Body.Close())
			expect(2, int64(reply.StatusCode/100))
		}
	})
}

func BenchmarkCommand(b *testing.B) {
	ctx, server, hitring := b.Context(), quietRedis(b), harness.Command(b)
	rdb, url, keys := server.Client(), "redis://"+server.Addr(), keysOf(1024, 12)
	addr, emptyAddr := "127.0.0.1:"+harness.FreePort(b), baseline(b)
	harness.Spawn(b, exec.Command(hitring, "serve", "--redis", url, "--name", "http", "--listen", addr))

	hits := make([]string, len(keys))
	for i, key := range keys {
		hits[i] = `{"key":"` + key + `","n":1}`
	}
	costs := race(500*time.Millisecond, 7, post(b, addr, 32, hits), post(b, emptyAddr, 32, hits))
	compare("POST /v1/hits, 32 connections", costs[0].ns, "an empty handler", costs[1].ns, "ns", 0.7)

	const lines = 4 << 20
	input := filepath.Join(b.TempDir(), "keys")
	check(os.WriteFile(input, bytes.Repeat([]byte(strings.Join(keys, "\n")+"\n"), lines/len(keys)), 0o600))
	var piped int64
	costs = race(500*time.Millisecond, 5,
		repeat(func(i int) { check(rdb.Incr(ctx, keys[i&1023]).Err()) }),
		post(b, addr, 1, []string{"[" + strings.Join(hits[:1000], ",") + "]"}),
		repeat(func(int) {
			file := must(os.Open(input))
			defer file.Close()
			cmd := exec.Command(hitring, "hit", "--redis", url, "--name", "lines", "-")
			cmd.Stdin = file
			check(cmd.Run())
			piped += lines
		}),
	)
	compare("A hit in a POST of 1,000, 1 connection", costs[1].ns/1000, "one INCR", costs[0].ns, "ns", 50)
	compare("A line of `hit -`", costs[2].ns/lines, "one INCR", costs[0].ns, "ns", 50)
	expect(piped, must(newCounter(b, rdb, aggregator.Config{Name: "lines"}).Total(ctx, time.Hour)))

	costs = sprint(
		process(hitring, "count", keys[0], "--redis", url, "--name", "lines", "--window", "1m"),
		redisCLI(server, "GET", keys[0]),
	)
	compare("`hitring count`, the whole process", costs[0].ns, "`redis-cli GET`", costs[1].ns, "ns", 1/3.0)
}

func process(name string, args ...string) work {
	return repeat(func(int) { must(exec.Command(name, args...).Output()) })
}

func redisCLI(server *harness.Server, args ...string) work {
	return process("redis-cli", append([]string{"-u", "redis://" + server.Addr()}, args...)...)
}

func BenchmarkCommandAllow(b *testing.B) {
	server, hitring := quietRedis(b), harness.Command(b)
	allow := func(name, rules string) work {
		return process(hitring, "allow", "job", "--redis", "redis://"+server.Addr(), "--name", name, "--rules", rules)
	}
	const month = 31 * 24 * time.Hour
	busy := newCounter(b, server.Client(), aggregator.Config{Name: "large", Retention: month})
	for ago := time.Minute; ago < month; ago += 10 * time.Minute {
		check(busy.AddAt("job", 1, busy.Now().Add(-ago)))
	}
	for _, key := range keysOf(100_000, 12) {
		check(busy.Add(key, 1))
	}
	check(busy.Close(b.Context()))
	costs := sprint(allow("small", "1000000/1m"), allow("large", "1000000/s, 1000000/1h, 1000000/31d"), redisCLI(server, "INCR", "job"))
	compare("`hitring allow`, one rule, the whole process", costs[0].ns, "`redis-cli INCR`", costs[2].ns, "ns", 1/3.0)
	compare("`hitring allow`, three rules up to 31 busy days, among 100,000 keys", costs[1].ns, "`redis-cli INCR`", costs[2].ns, "ns", 1/3.0)
}

func BenchmarkCommandExport(b *testing.B) {
	ctx, server, hitring := b.Context(), quietRedis(b), harness.Command(b)
	rdb := server.Client()
	for name, size := range map[string]int{"100": 100, "100,000": 100_000} {
		counter := fmt.Sprint("export", size)
		c := newCounter(b, rdb, aggregator.Config{Name: counter})
		must(rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for _, key := range keysOf(size, 12) {
				check(c.Add(key, 1))
				pipe.HSet(ctx, counter, key, 1)
			}
			return nil
		}))
		check(c.Close(ctx))
		costs := sprint(repeat(func(int) {
			csv := must(exec.Command(hitring, "export", "--redis", "redis://"+server.Addr(), "--name", counter).Output())
			expect(int64(size+1), int64(bytes.Count(csv, []byte("\n"))))
		}), redisCLI(server, "HGETALL", counter))
		compare("`hitring export` of an hour, "+name+" keys", costs[0].ns, "`redis-cli HGETALL` of one hash", costs[1].ns, "ns", 1/3.0)
	}
}
