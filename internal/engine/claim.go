package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hitring/hitring/internal/ring"
)

var errOverdue = errors.New("no reply in time")

// claim is the state of an errand that adds hits first and keeps them only if
// its judge, who sees everyone else's, agrees.
type claim struct {
	n       int64
	lead    int64 // how many later slots to read
	judge   func(Tally) bool
	slot    int64
	added   bool // the hits are counted, and no verdict has kept them
	started bool
}

// Claim adds n hits in Redis and reads the window after them. It passes judge a
// Tally without those hits, and takes them back unless judge returns true. An
// error means that judge was not called, and that the hits do not stay counted.
func (e *Engine) Claim(ctx context.Context, key string, n, window int64, timeout time.Duration, judge func(Tally) bool) (Receipt, error) {
	s := e.shardOf(key)
	if s.lane.down.Load() {
		return Receipt{}, ErrUnavailable
	}
	// The read has to reach any slot that others can be in before it is answered.
	lead := ring.Lead + int64((min(timeout, tripTimeout)+e.cfg.Resolution-1)/e.cfg.Resolution)
	er := &errand{shard: s, key: key, kind: claiming, window: window, claim: claim{n: n, lead: lead, judge: judge}}
	er.submit()
	overdue := time.NewTimer(timeout)
	defer overdue.Stop()
	var err error
	select {
	case <-er.done:
	case <-ctx.Done():
		err = ctx.Err()
	case <-overdue.C:
		err = errOverdue
		s.lane.patience.Store(int64(timeout))
		s.lane.down.Store(true)
		s.lane.post(func(in *inbox) { in.ping = true })
	}
	if err != nil {
		s.mu.Lock()
		er.finishLocked(err)
		s.mu.Unlock()
	}
	if er.kind != claiming { // judged
		return Receipt{key: key, slot: er.claim.slot}, nil
	}
	return Receipt{}, unavailable(er.err)
}

// addLocked counts a claim's hits, once, just before they are sent.
func (er *errand) addLocked() {
	c, s := &er.claim, er.shard
	if c.started {
		return
	}
	_, c.slot = s.engine.clock.Read()
	c.started, c.added = true, c.n > 0
	if c.added {
		s.pendLocked(s.entryLocked(er.key), c.slot, c.n)
	}
}

func (er *errand) takeBackLocked() {
	if c, s := &er.claim, er.shard; c.added {
		c.added = false
		s.pendLocked(s.entryLocked(er.key), c.slot, -c.n)
		s.returned = s.returned.Plus(c.n)
	}
}

// hideClaimLocked takes an undecided claim's hits out of the view that was just
// read, so that claims are judged in turn, each on those admitted before it.
func (er *errand) hideClaimLocked() {
	if er.claim.added {
		er.shard.entryLocked(er.key).view.add(er.claim.slot, -er.claim.n)
	}
}

// judgeLocked decides a claim, and reports whether the errand is over. After a
// refusal it goes on to deliver the take-back, so that the next caller on any
// server finds the room.
func (er *errand) judgeLocked(read *viewLookup) (over bool) {
	c, s := &er.claim, er.shard
	i := slices.Index(read.keys, er.key)
	v := read.views[i]
	now, _ := s.engine.clock.Read()
	v.window = max(v.window, er.window)
	v.checked, v.checkedAt, v.blind = er.window, now, nil
	v.servers, v.unconfirmed = s.engine.presence.slackServers(now, now), 0
	if own := read.own[i]; own != nil {
		v.unconfirmed = max(0, own.Since(ring.Earliest))
	}
	er.kind = delivering
	if c.judge(s.tallyLocked(v, now, c.slot)) || c.n == 0 {
		c.added = false
		v.add(c.slot, c.n)
		return true
	}
	er.takeBackLocked()
	return false
}

// Refund takes back n admitted hits.
func (e *Engine) Refund(r Receipt, n int64) error {
	s, ent := e.lockKey(r.key)
	defer s.mu.Unlock()
	if err := e.writable(); err != nil {
		return err
	}
	if r.hostClock && e.presence.synced.Load() {
		r.slot = e.shifted(r.slot)
	}
	if _, slot := e.clock.Read(); r.slot < e.oldestKept(slot) {
		return nil // the hits no longer count anyway
	}
	if ent == nil {
		if !s.shedLocked(entryBytes(r.key), 0) {
			return e.memory.full
		}
		ent = s.newEntryLocked(r.key)
	}
	s.spillLocked(ent) // a view gives back only what it holds
	s.pendLocked(ent, r.slot, -n)
	s.returned = s.returned.Plus(n)
	if v := ent.view; v != nil {
		v.add(r.slot, -n)
		if v.blind != nil {
			v.blind.Add(r.slot, -min(n, v.blind.Sum(r.slot, r.slot)))
		}
	}
	return nil
}
