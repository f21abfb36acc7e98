package sim

import (
	"math"
	"time"
)

// moment orders events, which in fake time often share an instant.
type moment int64

const never moment = math.MaxInt64

// ledger is the truth: every hit, and everything that may excuse its absence.
type ledger struct {
	hits   []*hit
	resets []*reset
	now    moment

	forgotAt  moment // when Redis last lost data, or 0
	forgetful bool   // servers may give up their repair logs
}

// hit is one call's hits on one key. It is entered before the call is made.
type hit struct {
	server      *server
	key         string
	n           int64 // that should count in the end
	most        int64 // that Redis may hold on the way there
	least       int64 // that it may hold once it has any
	first, last int64 // the seconds in which it may have been counted
	madeAt      time.Time
	begun       moment
	taken       moment // when the call returned
	flushed     moment // when its server was seen to vouch for it
	erased      moment // when a Reset that must have seen it returned
}

type reset struct {
	key   string
	ended moment
}

func (l *ledger) tick() moment {
	l.now++
	return l.now
}

func (l *ledger) enter(s *server, key string, n int64) *hit {
	h := &hit{server: s, key: key, n: n, most: n, least: n, first: math.MinInt64, last: math.MaxInt64, begun: l.tick(), taken: never, flushed: never, erased: never}
	l.hits = append(l.hits, h)
	return h
}

// noteFlushed holds a server to its FlushLag.
func (l *ledger) noteFlushed(s *server, clockError time.Duration) {
	if s.state == crashed || !s.node().Buffer().ClockKnown() {
		return
	}
	until := time.Now().Add(-s.Stats().FlushLag - 2*clockError)
	l.vouch(s, func(h *hit) bool { return h.madeAt.Before(until) })
}

func (l *ledger) vouch(s *server, covers func(*hit) bool) {
	for _, h := range l.hits {
		if h.server == s && h.flushed == never && h.taken != never && covers(h) {
			h.flushed = l.tick()
		}
	}
}

// span is some seconds, both ends included.
type span struct{ first, last int64 }

var always = span{math.MinInt64, math.MaxInt64}

// reading is a question that was put to a server.
type reading struct {
	server         *server
	key            string // or "" for all
	begun          moment
	surely         span  // it covers these seconds
	maybe          span  // and no others than these
	stale          bool  // it comes from memory
	flushedOnly    bool  // it does not add what Redis lacks of the server's own hits
	lacks, mayLack int64 // the least and the most of the hits that servers report as Lost
	atRest         bool  // every running server has flushed and repaired
}

// bounds returns the least and the most that a reading which ends now may say.
func (l *ledger) bounds(r reading) (least, most int64) {
	for _, h := range l.hits {
		if r.key != "" && h.key != r.key {
			continue
		}
		// A server that has gone may not have sent its last word on a hit, and cannot repair it.
		settled := r.atRest && (h.server.atRest || (h.server.state == closed && h.begun > l.forgotAt))
		if h.last >= r.maybe.first && h.first <= r.maybe.last && (h.erased > r.begun || l.forgotAt != 0 || r.stale) {
			if settled {
				most += h.n
			} else {
				most += h.most
			}
		}
		if h.first < r.surely.first || h.last > r.surely.last || h.taken > r.begun || l.mayBeReset(h) {
			continue
		}
		switch {
		case settled:
			least += h.n
		case h.server == r.server && (l.forgotAt == 0 || (!l.forgetful && !r.flushedOnly)):
			least += h.least
		case !r.stale && h.begun > l.forgotAt && h.flushed < r.begun:
			least += h.least
		}
	}
	return least, most
}

func (l *ledger) mayBeReset(h *hit) bool {
	for _, r := range l.resets {
		// Once Redis has forgotten hits that a Reset took, it takes later ones in their place.
		if r.key == h.key && (r.ended > h.begun || l.forgotAt != 0) {
			return true
		}
	}
	return false
}
