package engine

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hitring/hitring/internal/ring"
)

// episodeGap is how long a trouble has to stay away before it is news again.
const episodeGap = time.Minute

// health counts what goes wrong, and logs each trouble once when it begins.
// Nothing here is called under a shard's lock, since a log handler may count hits.
type health struct {
	log         *slog.Logger
	flushErrors atomic.Int64

	mu       sync.Mutex
	refused  int64
	failing  map[*lane]bool // nil stands for the registry
	warned   bool
	reviewed outcomes
	lastSeen map[string]time.Time // by message
}

// isNewsLocked notes an occurrence, and reports whether it begins an episode.
func (h *health) isNewsLocked(message string) bool {
	if h.lastSeen == nil {
		h.lastSeen = make(map[string]time.Time)
	}
	last, now := h.lastSeen[message], time.Now()
	h.lastSeen[message] = now
	return now.Sub(last) > episodeGap
}

// refuse counts hits that were turned away. An n that makes no sense counts as one.
func (e *Engine) refuse(n int64, why error) {
	if n < 0 || n > ring.MaxAdd {
		n = 1
	}
	message := "hitring: refusing hits"
	if errors.Is(why, ErrFull) {
		message = "hitring: refusing hits for lack of memory"
	}
	h := &e.health
	h.mu.Lock()
	h.refused = ring.Plus(h.refused, n)
	news := h.isNewsLocked(message)
	h.mu.Unlock()
	if news {
		h.log.Warn(message, "error", why)
	}
}

// report takes the outcome of a lane's round, or of a beat if l is nil.
func (h *health) report(l *lane, err error) {
	const message = "hitring: cannot write to Redis; holding hits in memory"
	h.mu.Lock()
	var began, ended bool
	if err != nil {
		if h.failing == nil {
			h.failing = make(map[*lane]bool)
		}
		h.failing[l] = true
		began = h.isNewsLocked(message)
		h.warned = h.warned || began
	} else {
		delete(h.failing, l)
		ended = h.warned && len(h.failing) == 0
		h.warned = h.warned && !ended
	}
	h.mu.Unlock()
	if began {
		h.log.Warn(message, "error", err)
	} else if ended {
		h.log.Info("hitring: writing to Redis again")
	}
}

// review logs the losses and repairs since it was last called.
func (h *health) review(now outcomes) {
	h.mu.Lock()
	before := h.reviewed
	h.reviewed = now
	h.mu.Unlock()
	h.noteRise("hitring: Redis forgot stored hits; sent them again", now.resent, before.resent)
	h.noteRise("hitring: Redis forgot stored hits that this server no longer holds", now.lost, before.lost)
	h.noteRise("hitring: dropped hits that left Retention unsent, or that overflowed a slot", now.dropped, before.dropped)
}

func (h *health) noteRise(message string, now, before ring.Total) {
	if rise := now.Sub(before).Int64(); rise > 0 {
		h.mu.Lock()
		news := h.isNewsLocked(message)
		h.mu.Unlock()
		if news {
			h.log.Warn(message, "hits", rise)
		}
	}
}
