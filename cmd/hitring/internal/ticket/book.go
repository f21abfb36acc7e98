package ticket

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/hex"
	"hash"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
)

const (
	// signFor is how long a secret signs once Redis has it. That bounds a hash's size,
	// and how long a server can go on with a secret that Redis has lost.
	signFor = 5 * time.Second

	// publishPatience is how long an admission waits for its secret to reach Redis.
	publishPatience = time.Second

	retryPause = 250 * time.Millisecond
)

//go:embed publish.lua
var publishSource string

var publishScript = redis.NewScript(publishSource)

// Book issues and redeems tickets. It is safe for concurrent use.
type Book struct {
	rdb    redis.Scripter
	prefix string
	life   time.Duration
	log    *slog.Logger

	open  context.Context
	close context.CancelFunc

	current    atomic.Pointer[secret]
	publishing singleflight.Group
	redeeming  *semaphore.Weighted
}

// secret signs tickets. Until Redis has it, it is not replaced, so that the tickets
// of a whole outage need only one.
type secret struct {
	id     secretID
	text   string
	macs   sync.Pool
	serial atomic.Uint64
	until  atomic.Pointer[time.Time] // nil until Redis has it
}

// NewBook returns a Book whose tickets last for life, and up to a few seconds more.
// The prefix is that of the counters. It does no I/O until it is used.
func NewBook(rdb redis.Scripter, prefix string, life time.Duration, log *slog.Logger) *Book {
	b := &Book{rdb: rdb, prefix: prefix, life: life, log: log, redeeming: semaphore.NewWeighted(maxRedeeming)}
	b.open, b.close = context.WithCancel(context.Background())
	return b
}

// Close ends the attempts to reach Redis that go on in the background.
func (b *Book) Close() { b.close() }

// hashOf begins as a counter's keys do, so that one ACL pattern covers both. No
// counter's name has a brace.
func (b *Book) hashOf(id secretID) []string {
	return []string{b.prefix + "hitring:1:{" + hex.EncodeToString(id[:]) + "}:tickets"}
}

// Issue returns a ticket. It waits until every server can redeem that, unless Redis
// is known to be away. Then the ticket works once Redis is back.
func (b *Book) Issue(a Admission, redisAway bool) string {
	s := b.secret()
	if !redisAway && s.until.Load() == nil {
		select {
		case <-b.publish(s):
		case <-time.After(publishPatience):
		}
	}
	mac := s.macs.Get().(hash.Hash)
	defer s.macs.Put(mac)
	return encode(s.id, s.serial.Add(1), a, mac)
}

func (b *Book) secret() *secret {
	old := b.current.Load()
	if old != nil {
		if until := old.until.Load(); until == nil || time.Until(*until) > 0 {
			return old
		}
	}
	s := &secret{text: rand.Text()}
	rand.Read(s.id[:])
	s.macs.New = func() any { return newMAC(s.text) }
	if !b.current.CompareAndSwap(old, s) {
		return b.secret()
	}
	go b.keepPublishing(s)
	return s
}

func (b *Book) keepPublishing(s *secret) {
	for attempt := 0; ; attempt++ {
		result := <-b.publish(s)
		if result.Err == nil || !pause(b.open) {
			return
		}
		if attempt == 0 {
			b.log.Warn("hitring: new tickets cannot be used until Redis takes their secret", "error", result.Err)
		}
	}
}

// publish makes one attempt, or joins the one under way.
func (b *Book) publish(s *secret) <-chan singleflight.Result {
	return b.publishing.DoChan(s.text, func() (any, error) {
		if s.until.Load() != nil {
			return nil, nil // to write it again could revive used tickets
		}
		until := time.Now().Add(signFor)
		err := publishScript.Run(b.open, b.rdb, b.hashOf(s.id), s.text, int64((b.life+signFor+time.Second)/time.Second)).Err()
		if err == nil {
			s.until.Store(&until)
		}
		return nil, err
	})
}

// pause waits before another attempt, and reports whether to make it.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
	case <-time.After(retryPause):
	}
	return ctx.Err() == nil
}
