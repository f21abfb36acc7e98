package sim

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	peer "github.com/alicebob/miniredis/v2/server"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// database is a miniredis that can also fill up, evict and restart. Its clock is the true one.
type database struct {
	mu       sync.Mutex
	mini     *miniredis.Miniredis
	client   *redis.Client
	agedAt   time.Time
	restarts int
	evicted  int
	full     bool
	wrote    bool // the running script has
}

func newClient(dial func() (net.Conn, error)) *redis.Client {
	return redis.NewClient(&redis.Options{
		Dialer:   func(context.Context, string, string) (net.Conn, error) { return dial() },
		Protocol: 2, DisableIdentity: true, MaxRetries: -1, ReadTimeout: -2, WriteTimeout: -2,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
}

func newDatabase() *database {
	db := &database{mini: miniredis.NewMiniRedis(), agedAt: time.Now()}
	db.mini.Seed(1)
	db.client = newClient(func() (net.Conn, error) {
		conn, err := db.mini.Dial()
		db.mini.Server().SetPreHook(db.intercept)
		return &bufferedConn{Conn: conn}, err
	})
	return db
}

func (db *database) close() {
	_ = db.client.Close()
	db.mini.Close()
}

// bufferedConn writes a pipeline while it reads the replies, since a net.Pipe holds nothing.
type bufferedConn struct {
	net.Conn
	unsent []byte
}

func (c *bufferedConn) Write(p []byte) (int, error) {
	c.unsent = append(c.unsent, p...)
	return len(p), nil
}

func (c *bufferedConn) Read(p []byte) (int, error) {
	if unsent := c.unsent; unsent != nil {
		c.unsent = nil
		go func() { _, _ = c.Conn.Write(unsent) }()
	}
	return c.Conn.Read(p)
}

// intercept adds what miniredis lacks. It also sees the commands that scripts call.
func (db *database) intercept(p *peer.Peer, cmd string, _ ...string) (answered bool) {
	switch cmd {
	case "INFO":
		p.WriteBulk(fmt.Sprintf("# Server\r\nrun_id:%d\r\n# Memory\r\nmaxmemory:%d\r\nmaxmemory_policy:allkeys-lru\r\n# Stats\r\nevicted_keys:%[2]d\r\n",
			db.restarts, db.evicted))
		return true
	case "EVAL", "EVALSHA":
		db.wrote = false
	case "HSET", "ZADD":
		// Redis checks its memory only at a script's first write.
		if db.full && !db.wrote {
			p.WriteError("OOM command not allowed when used memory > 'maxmemory'.")
			return true
		}
		fallthrough
	case "HDEL", "EXPIRE":
		db.wrote = true
	}
	return false
}

// lock also lets keys expire.
func (db *database) lock() {
	db.mu.Lock()
	if age := time.Since(db.agedAt); age >= time.Second {
		db.mini.FastForward(age)
		db.agedAt = time.Now()
	}
}

// run leaves each outcome in its command, and returns how often Redis has restarted.
func (db *database) run(cmds []redis.Cmder) (restarts int) {
	db.lock()
	defer db.mu.Unlock()
	db.send(cmds...)
	return db.restarts
}

// resume is run on a connection that a restart would have broken.
func (db *database) resume(cmds []redis.Cmder, restarts int) (ok bool) {
	db.lock()
	defer db.mu.Unlock()
	if ok = db.restarts == restarts; ok {
		db.send(cmds...)
	}
	return ok
}

func (db *database) send(cmds ...redis.Cmder) {
	pipe := db.client.Pipeline()
	_ = pipe.BatchProcess(context.Background(), cmds...)
	_, _ = pipe.Exec(context.Background())
}

func (db *database) forgetScripts() {
	db.run([]redis.Cmder{redis.NewCmd(context.Background(), "script", "flush")})
}

func (db *database) setFull(full bool) {
	db.lock()
	defer db.mu.Unlock()
	db.full = full
}

// evict removes the key at some share of the way through them all.
func (db *database) evict(share float64) (key string) {
	db.lock()
	defer db.mu.Unlock()
	if keys := db.mini.Keys(); len(keys) > 0 {
		key = keys[int(share*float64(len(keys)))]
		db.mini.Del(key)
		db.evicted++
	}
	return key
}

// snapshot is Redis's hashes at some time. The zero value is an empty Redis.
type snapshot []savedHash

type savedHash struct {
	key     string
	pairs   []string
	expires time.Time
}

func (db *database) save() (s snapshot) {
	db.lock()
	defer db.mu.Unlock()
	for _, key := range db.mini.Keys() {
		fields, err := db.mini.HKeys(key)
		if err != nil {
			continue // the list of counters
		}
		h := savedHash{key: key, expires: db.agedAt.Add(db.mini.TTL(key))}
		for _, field := range fields {
			h.pairs = append(h.pairs, field, db.mini.HGet(key, field))
		}
		s = append(s, h)
	}
	return s
}

// restart takes back to a snapshot the keys whose names contain part.
func (db *database) restart(from snapshot, part string) {
	db.lock()
	defer db.mu.Unlock()
	for _, key := range db.mini.Keys() {
		if strings.Contains(key, part) {
			db.mini.Del(key)
		}
	}
	for _, h := range from {
		if ttl := h.expires.Sub(db.agedAt); ttl > 0 && strings.Contains(h.key, part) {
			db.mini.HSet(h.key, h.pairs...)
			db.mini.SetTTL(h.key, ttl)
		}
	}
	db.restarts++
	db.send(redis.NewCmd(context.Background(), "script", "flush"))
}
