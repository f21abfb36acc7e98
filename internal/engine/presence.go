package engine

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/store"
)

const (
	// A server is taken for dead after missing this many beats and this long more.
	deadBeats = 3
	deadGrace = 10 * time.Second

	// relistEvery is how often a server renews its counter's place in the index.
	relistEvery = 30 * time.Second
)

// presence is this server's standing with its counter's registry.
type presence struct {
	serving  atomic.Bool // it writes, so it belongs in the registry
	limiting atomic.Bool
	synced   atomic.Bool // the clock is Redis's
	joined   atomic.Bool // that, and the Resolution is known to be the counter's
	departed atomic.Bool // Close has succeeded
	conflict atomic.Pointer[error]
	keep     atomic.Int64 // the fleet's longest Retention, in slots
	fleet    atomic.Pointer[fleet]
	started  int64
	shift    shift
	joining  singleflight.Group

	turn     chan struct{} // held for a beat, and guards the rest
	beats    int
	lastSeen time.Time // in the last beat that was answered
	listedAt time.Time
	left     bool
}

type settings struct {
	store.Settings
	sample clock.Sample
}

func (e *Engine) fetchSettings(ctx context.Context) (settings, error) {
	sent := time.Now()
	found, now, err := e.store.Settings(ctx)
	return settings{found, clock.Sample{Time: now, Sent: sent, Received: time.Now()}}, err
}

// join makes the first contact with Redis, once for all who wait on it.
func (e *Engine) join(ctx context.Context) error {
	if e.presence.joined.Load() {
		return nil
	}
	select {
	case result := <-e.presence.joining.DoChan("", func() (any, error) { return nil, e.tryJoin() }):
		return unavailable(result.Err)
	case <-ctx.Done():
		return unavailable(ctx.Err())
	}
}

func (e *Engine) tryJoin() error {
	p := &e.presence
	ctx, cancel := context.WithTimeout(context.Background(), tripTimeout)
	defer cancel()
	found, err := e.fetchSettings(ctx)
	if err != nil {
		return err
	}
	e.observe(found.sample)
	// A counter has to exist, and with this Retention, before its first write.
	if found.Resolution == 0 || (found.Resolution == e.cfg.Resolution && found.Retention < e.cfg.Retention) {
		err = e.beat(ctx, false)
	} else {
		err = e.adopt(found.Settings)
	}
	if err == nil {
		p.conflict.Store(nil)
		p.joined.Store(true)
	}
	return err
}

// adopt takes the counter's settings from Redis.
func (e *Engine) adopt(found store.Settings) error {
	p := &e.presence
	if found.Resolution != e.cfg.Resolution {
		err := fmt.Errorf("%w: counter %q has a Resolution of %v, and this server's is %v; use that, or another Name",
			ErrInvalid, e.cfg.Name, found.Resolution, e.cfg.Resolution)
		p.joined.Store(false)
		if p.conflict.Swap(&err) == nil {
			e.closeTips()
		}
		return err
	}
	if keep := max(e.retention, int64(found.Retention/found.Resolution)); p.keep.Swap(keep) < keep {
		e.suspect.Store(true) // checking the marks also lengthens the TTLs
	}
	return nil
}

// beat tells the registry how far this server has flushed, or that it leaves.
// A reader only sets its clock.
func (e *Engine) beat(ctx context.Context, leave bool) error {
	p := &e.presence
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	left := p.left
	p.left = left || leave
	if left || (leave && (!p.serving.Load() || !p.synced.Load() || p.conflict.Load() != nil)) {
		return nil
	}
	if !p.serving.Load() {
		found, err := e.fetchSettings(ctx)
		if err == nil {
			e.observe(found.sample)
		}
		return err
	}
	b := e.nextBeat(leave)
	expected := e.sampleMarks(&b)
	sent := time.Now()
	roster, now, err := e.store.Beat(ctx, b)
	if err != nil {
		return err
	}
	e.observe(clock.Sample{Time: now, Sent: sent, Received: time.Now()})
	if err := e.adopt(roster.Settings); err != nil {
		return err
	}
	e.noteRoster(b, roster)
	e.compareMarks(b.Reads, expected)
	return nil
}

func (e *Engine) nextBeat(leave bool) store.Beat {
	p := &e.presence
	now := e.Now()
	b := store.Beat{
		Resolution: e.cfg.Resolution,
		Leave:      leave,
		Server: store.Server{
			Host:          hostname(),
			Seen:          now,
			Deadline:      now.Add(deadBeats*e.cfg.FlushInterval + deadGrace),
			Through:       time.Unix(0, e.through()),
			FlushInterval: e.cfg.FlushInterval,
			Retention:     e.cfg.Retention,
			Limits:        p.limiting.Load(),
		},
	}
	b.Recount = b.Server.Limits && (leave || !p.fleet.Load().counts(now.UnixNano()))
	if leave || now.Sub(p.listedAt).Abs() >= relistEvery {
		b.ListFor = time.Duration(p.keep.Load()+store.BucketSlots)*e.cfg.Resolution + store.Grace + relistEvery
	}
	return b
}

func (e *Engine) noteRoster(b store.Beat, roster store.Roster) {
	p := &e.presence
	if b.ListFor > 0 {
		p.listedAt = b.Server.Seen
	}
	// The registry is one more key whose last write this server knows.
	if !p.lastSeen.IsZero() && roster.LastSeen.UnixMilli() != p.lastSeen.UnixMilli() {
		e.suspect.Store(true)
		p.listedAt = time.Time{}
	}
	p.lastSeen = b.Server.Seen
	if b.Server.Limits {
		p.fleet.Store(p.fleet.Load().next(b.Server, roster))
	}
	if roster.FormerRetention < roster.Retention {
		// Buckets written under the shorter Retention have to last longer now.
		slot := e.clock.SlotAt(b.Server.Seen)
		first := store.BucketOf(slot-int64(roster.FormerRetention/roster.Resolution)) - 1
		e.eachShard(func(s *shard) {
			for bucket := first; bucket <= store.BucketOf(slot); bucket++ {
				s.outbox.Check(bucket)
			}
		})
		signal(e.flushSoon)
	}
}

// through returns the time before which all of this server's hits are in Redis.
func (e *Engine) through() int64 {
	through := e.lanes[0].through.Load()
	for _, l := range e.lanes {
		through = min(through, l.through.Load())
	}
	return through
}

// Now returns the counter's time.
func (e *Engine) Now() time.Time {
	now, _ := e.clock.Read()
	return time.Unix(0, now)
}

// Servers returns the registry's entries.
func (e *Engine) Servers(ctx context.Context) ([]store.Server, error) {
	if _, err := e.Ready(ctx); err != nil {
		return nil, err
	}
	return Await(ctx, func(ctx context.Context) ([]store.Server, error) { return e.store.Servers(ctx, nil) })
}

// Settled returns the first slot that some live server may not have flushed, by
// entries that were asked for at the given time.
func (e *Engine) Settled(servers []store.Server, asked time.Time) int64 {
	settled := asked
	for _, s := range servers {
		if s.LiveAt(asked) && s.Through.Before(settled) {
			settled = s.Through
		}
	}
	return e.clock.SlotAt(settled)
}

// ID returns this server's id in the registry.
func (e *Engine) ID() string { return e.id }

func hostname() string {
	host, _ := os.Hostname() // only a label
	return fmt.Sprintf("%s:%d", strings.ReplaceAll(host, " ", "_"), os.Getpid())
}
