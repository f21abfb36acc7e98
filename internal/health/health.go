// Package health logs a server's troubles: each when it begins, and with its
// total when it ends. Nothing here may be called under a shard's lock, since a log
// handler may count hits.
package health

import (
	"context"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// quiet is how long a trouble has to stay away before it has ended.
const quiet = time.Minute

// Trouble is one kind of thing that goes wrong, and is counted.
type Trouble int

// The troubles count hits, unless they say otherwise.
const (
	Refused Trouble = iota
	RefusedForMemory
	Resent
	Lost
	Dropped
	Degraded // decisions
	Evicted  // Redis keys

	troubles
)

var messages = [troubles]struct{ began, ended, unit string }{
	Refused:          {"refusing hits", "no longer refusing hits", "hits"},
	RefusedForMemory: {"refusing hits for lack of memory", "memory suffices again", "hits"},
	Resent:           {"Redis forgot stored hits; sent them again", "finished sending hits again", "hits"},
	Lost:             {"Redis forgot stored hits that this server no longer holds", "no more hits lost", "hits"},
	Dropped:          {"dropped hits that left Retention unsent, or that overflowed a slot", "no more hits dropped", "hits"},
	Degraded:         {"deciding without Redis", "deciding with Redis again", "decisions"},
	Evicted:          {"Redis is evicting keys; counts may read low", "Redis has stopped evicting", "keys"},
}

// Log is safe for concurrent use.
type Log struct {
	logger   *slog.Logger
	troubles [troubles]record

	mu         sync.Mutex
	failing    [2]bool   // flushes, heartbeats
	failures   int64     // in the outage that was logged; 0 if none was
	lastFailed time.Time // in that outage
}

type record struct {
	total atomic.Int64
	open  atomic.Bool // its beginning is logged, and its end is not

	mu           sync.Mutex
	before, seen int64 // the total ahead of the episode, and at the last review
	lastRise     time.Time
}

// New returns a Log with nothing to tell.
func New(logger *slog.Logger) *Log { return &Log{logger: logger} }

// Total returns how much of a trouble there has been.
func (l *Log) Total(t Trouble) int64 { return l.troubles[t].total.Load() }

// Add counts an occurrence. It is cheap while the trouble lasts.
func (l *Log) Add(t Trouble, n int64, why error) {
	r := &l.troubles[t]
	if r.total.Add(n) < 0 {
		r.total.Store(math.MaxInt64)
	}
	if r.open.Load() || n <= 0 {
		return
	}
	r.mu.Lock()
	began := !r.open.Swap(true)
	if began {
		r.lastRise = time.Now()
	}
	r.mu.Unlock()
	if attrs := []slog.Attr{slog.Int64(messages[t].unit, n)}; began {
		if why != nil {
			attrs = append(attrs, slog.Any("error", why))
		}
		l.log(slog.LevelWarn, messages[t].began, attrs...)
	}
}

// Reach is Add for a trouble whose total is kept elsewhere. Calls must not overlap.
func (l *Log) Reach(t Trouble, total int64) {
	if rise := total - l.Total(t); rise > 0 {
		l.Add(t, rise, nil)
	}
}

// Review logs the end of each trouble that has stayed away, or with final of each that is open.
func (l *Log) Review(final bool) {
	for t := range l.troubles {
		r := &l.troubles[t]
		r.mu.Lock()
		total, before := r.total.Load(), r.before
		if total != r.seen {
			r.seen, r.lastRise = total, time.Now()
		}
		ended := (final || time.Since(r.lastRise) > quiet) && r.open.Swap(false)
		if ended {
			r.before = total
		}
		r.mu.Unlock()
		if ended {
			l.log(slog.LevelInfo, messages[t].ended, slog.Int64("total", total-before), slog.String("of", messages[t].unit))
		}
	}
}

// Flushed takes the outcome of a flush.
func (l *Log) Flushed(err error) { l.wrote(0, err) }

// Heartbeat takes the outcome of a heartbeat.
func (l *Log) Heartbeat(err error) { l.wrote(1, err) }

func (l *Log) wrote(kind int, err error) {
	l.mu.Lock()
	l.failing[kind] = err != nil
	var began bool
	var ended int64
	switch {
	case err != nil:
		// An outage that comes soon after another is logged late, if it lasts.
		began = l.failures == 0 && time.Since(l.lastFailed) > quiet
		if began || l.failures > 0 {
			l.failures, l.lastFailed = l.failures+1, time.Now()
		}
	case l.failing == [2]bool{}:
		ended, l.failures = l.failures, 0
	}
	l.mu.Unlock()
	if began {
		l.log(slog.LevelWarn, "cannot write to Redis; holding hits in memory", slog.Any("error", err))
	} else if ended > 0 {
		l.log(slog.LevelInfo, "writing to Redis again", slog.Int64("total", ended), slog.String("of", "failures"))
	}
}

// Evicting logs that Redis has a policy that evicts.
func (l *Log) Evicting() {
	l.log(slog.LevelWarn, "Redis evicts keys when it is full, and counts then read low; set maxmemory-policy to noeviction")
}

func (l *Log) log(level slog.Level, message string, attrs ...slog.Attr) {
	l.logger.LogAttrs(context.Background(), level, "hitring: "+message, attrs...)
}
