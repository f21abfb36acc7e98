// Package membership keeps one server's place in its counter's registry. From
// there it learns Redis's clock and the fleet's layout, and it tells the others
// how far this server has flushed.
package membership

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/store"
)

// Server is the rest of the server, as its membership needs it. Calls of the
// methods that take something never overlap.
type Server interface {
	Now() time.Time
	FlushedUntil() time.Time

	// Writes reports whether it belongs in the registry.
	Writes() bool

	// SampleMarks returns reads to go with a heartbeat, and what to call after them.
	SampleMarks() (reads []*store.Read, compare func())

	SetClock(clock.Sample)

	// SetLayout takes the layout in force. If former is not nil, it must make
	// the buckets that were written under that last.
	SetLayout(layout, former *level.Layout)

	// SetRoster takes the answer to each heartbeat. Forgotten says that the
	// registry had lost the one before.
	SetRoster(self store.Server, roster store.Roster, forgotten bool)

	// SetConflict takes the reason why this server cannot write, or nil.
	SetConflict(error)
}

// Config describes a Member.
type Config struct {
	Store         *store.Store
	Server        Server
	Layout        *level.Layout // this server's own
	FlushInterval time.Duration
}

// Member is safe for concurrent use.
type Member struct {
	cfg      Config
	joined   atomic.Bool // it has Redis's clock, and a layout that the registry backs
	limits   atomic.Bool
	longRule atomic.Int64 // seconds

	joinMu  sync.Mutex
	joining *attempt

	turn           chan struct{} // held for each talk with the registry, and guards the rest
	stored         store.Settings
	inForce        *level.Layout // nil until it has first joined
	replaced       *level.Layout // by this server, and perhaps still in use until allHeardBy
	allHeardBy     time.Time
	lastSeen       time.Time // in the last heartbeat that was answered
	countedUntil   time.Time // among the limiters
	forgotAt       int64     // the Unix second at which the registry last turned out to have lost a heartbeat
	orphans        bool      // it found hits and no registry
	listedAt       time.Time
	laggingUntil   time.Time
	reportedTier   level.Tier
	clockSet, left bool
}

type attempt struct {
	done chan struct{}
	err  error
}

// New returns a Member that has not yet spoken to Redis.
func New(cfg Config) *Member { return &Member{cfg: cfg, turn: make(chan struct{}, 1)} }

// Found is what the registry held at some instant.
type Found struct {
	store.Settings
	Sample clock.Sample
}

// Find reads a counter's settings and Redis's clock.
func Find(ctx context.Context, from *store.Store) (Found, error) {
	sent := time.Now()
	settings, now, err := from.Settings(ctx)
	return Found{settings, clock.Sample{Time: now, Sent: sent, Received: time.Now()}}, err
}

// JoinAt joins without a round trip, for a new Member whose own layout came from found.
func (m *Member) JoinAt(found Found) {
	m.setClock(found.Sample)
	_ = m.adopt(found.Settings) // the Resolution is the same
	m.joined.Store(true)
}

// Joined reports whether Join would return nil at once.
func (m *Member) Joined() bool { return m.joined.Load() }

// Join makes the first contact with Redis, once for all who wait on it.
func (m *Member) Join(ctx context.Context) error {
	if m.joined.Load() {
		return nil
	}
	m.joinMu.Lock()
	a := m.joining
	if a == nil {
		a = &attempt{done: make(chan struct{})}
		m.joining = a
		go func() {
			a.err = m.inTurn(context.Background(), m.join)
			m.joinMu.Lock()
			m.joining = nil
			m.joinMu.Unlock()
			close(a.done)
		}()
	}
	m.joinMu.Unlock()
	if err := errs.Wait(ctx, a.done); err != nil {
		return err
	}
	return errs.Unavailable(a.err)
}

func (m *Member) inTurn(ctx context.Context, talk func(context.Context) error) error {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, store.TripTimeout)
	defer cancel()
	return talk(ctx)
}

func (m *Member) join(ctx context.Context) error {
	if m.joined.Load() {
		return nil
	}
	found, err := Find(ctx, m.cfg.Store)
	if err != nil {
		return err
	}
	m.setClock(found.Sample)
	// A counter has to exist, and with this server's Retention, before its first write.
	own, now := m.cfg.Layout, m.cfg.Server.Now().Unix()
	if found.Resolution == 0 && own.Tier() > 0 {
		m.orphans = m.hasRecentHits(ctx, now)
	}
	if m.stored = found.Settings; found.Resolution == 0 || (found.Resolution == own.Resolution && !found.Serves(own.Declared(m.longRule.Load(), now))) {
		err = m.heartbeat(ctx, false)
	} else {
		err = m.adopt(found.Settings)
	}
	if err == nil {
		m.cfg.Server.SetConflict(nil)
		m.joined.Store(true)
	}
	return err
}

// hasRecentHits looks at the newest base buckets. A counter that has some, and no
// registry, is not new: Redis has forgotten the registry, and perhaps other levels.
func (m *Member) hasRecentHits(ctx context.Context, now int64) bool {
	var reads []*store.Read
	current := level.BucketOf(now / m.cfg.Layout.Resolution)
	for shard := range store.Shards {
		for index := current - 1; index <= current; index++ {
			reads = append(reads, &store.Read{Bucket: store.Bucket{Shard: shard, Index: index}, Fields: []store.Field{store.VersionField}})
		}
	}
	m.cfg.Store.Exchange(ctx, nil, reads)
	return slices.ContainsFunc(reads, func(r *store.Read) bool { return r.Err == nil && r.Values[0] != "" })
}

func (m *Member) setClock(sample clock.Sample) {
	m.clockSet = true
	m.cfg.Server.SetClock(sample)
}

// adopt takes the counter's settings from Redis. What this server knew before
// stays in force until it lapses, since Redis may have forgotten it.
func (m *Member) adopt(found store.Settings) error {
	own, server := m.cfg.Layout, m.cfg.Server
	if m.stored = found; found.Resolution != own.Resolution {
		err := fmt.Errorf("%w: counter %q has a Resolution of %v, and this server's is %v; use that, or another Name",
			errs.ErrInvalid, m.cfg.Store.Name(), found.Step(level.Base), own.Step(level.Base))
		m.joined.Store(false)
		server.SetConflict(err)
		return err
	}
	now := server.Now().Unix()
	next := own.Declared(0, now).Merge(now, m.storedLayout(now))
	former := next.WithoutRecentGaps(now) // whoever made those may have died before their buckets were made to last
	if m.inForce != nil {
		former, next = m.inForce, next.Merge(now, m.inForce)
		switch {
		case next.Tier() == former.Tier() || !server.Writes():
		case m.forgotAt > now-own.Base.Keep:
			next = next.Succeeding(former, now) // it is sending all that it has again, without the new levels
		default:
			next = next.Tolerating(now, now) // it has left them out until now
		}
	}
	if m.inForce = next; server.Writes() && !former.Serves(next) {
		m.prolong(former)
	} else {
		server.SetLayout(next, nil)
	}
	return nil
}

// prolong has the buckets of a former layout made to last. Every server that hears
// of a change does so, since any one may fail: at once, and again when the others
// have heard of it or died. Until then they make buckets with the old TTL.
func (m *Member) prolong(former *level.Layout) {
	m.cfg.Server.SetLayout(m.inForce, former)
	m.replaced, m.allHeardBy = cmp.Or(m.replaced, former), m.deadline(m.cfg.Server.Now())
}

// Limit enters this server among those that share limits, and reports whether
// the registry has to hear of it. A longRule is a window that gains from minutes.
func (m *Member) Limit(longRule time.Duration) (news bool) {
	news = !m.limits.Swap(true)
	for seconds := int64(longRule / time.Second); ; {
		if old := m.longRule.Load(); old >= seconds || m.longRule.CompareAndSwap(old, seconds) {
			return news || (old == 0 && seconds > 0)
		}
	}
}

// Limits reports whether this server runs a limiter.
func (m *Member) Limits() bool { return m.limits.Load() }
