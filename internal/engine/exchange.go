package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/store"
)

// shardBudget is about how many deltas one shard puts into an exchange. It keeps
// an exchange to a few milliseconds, so a backlog does not hold up the errands.
const shardBudget = 500

// exchange is a lane's working state: the work in hand, and the round trip that
// is being made for it. Only the lane's goroutine touches it.
type exchange struct {
	lane   *lane
	engine *Engine

	round     *round
	errands   []*errand
	refresh   bool
	ping      bool
	reloading bool // some shard has views left to reload

	writes  []store.Write
	streams []*outbox.Stream // one for each write
	reads   []*store.Read
	legs    [store.Shards]leg
	slot    int64
}

// leg is one shard's part of a round trip.
type leg struct {
	writesFrom, writesTo int
	errands              []*errand
	claims, loads        viewLookup
	refresh              refreshStep
}

// run makes one round trip, if the work in hand needs one.
func (x *exchange) run() {
	if x.round != nil && !x.round.started && !x.lane.begin(x.round) {
		x.endRound(nil)
		if len(x.errands) == 0 && !x.refresh && !x.ping && !x.reloading {
			return
		}
	}
	if !x.engine.presence.joined.Load() {
		if err := x.engine.join(context.Background()); err != nil {
			x.fail(err)
			return
		}
	}
	if x.round != nil && !x.round.started {
		x.lane.begin(x.round)
	}
	roundGoesOn := x.plan()
	var err error
	if len(x.writes)+len(x.reads) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), tripTimeout)
		sent := time.Now()
		x.engine.store.Exchange(ctx, x.writes, x.reads)
		cancel()
		err = x.apply(time.Since(sent))
	}
	x.reset()
	if err != nil {
		x.fail(err)
	} else if !roundGoesOn {
		x.endRound(nil)
	}
}

// plan gathers the writes and reads, and reports whether any serve the round.
func (x *exchange) plan() (forRound bool) {
	_, x.slot = x.engine.clock.Read()
	for _, er := range x.errands {
		leg := &x.legs[er.shard.index]
		leg.errands = append(leg.errands, er)
	}
	clear(x.errands)
	x.errands = x.errands[:0]
	refreshing := x.refresh || x.reloading
	x.reloading = false
	for _, s := range x.lane.shards {
		leg := &x.legs[s.index]
		if x.round == nil && len(leg.errands) == 0 && !refreshing {
			continue
		}
		s.mu.Lock()
		leg.writesFrom = len(x.writes)
		x.planErrandsLocked(s, leg)
		if x.round != nil && x.planRoundLocked(s, leg) {
			forRound = true
		}
		leg.writesTo = len(x.writes)
		x.planErrandReadsLocked(s, leg)
		if refreshing {
			x.planRefreshLocked(s, leg)
		}
		s.mu.Unlock()
	}
	if x.ping && len(x.writes)+len(x.reads) == 0 {
		x.reads = append(x.reads, &store.Read{Bucket: store.Bucket{Shard: x.lane.shards[0].index, Index: store.BucketOf(x.slot)}})
	}
	return forRound
}

// planRoundLocked offers the shard's backlog, or else its next due entries, and
// reports whether it had any.
func (x *exchange) planRoundLocked(s *shard, leg *leg) bool {
	backlog := func(st *outbox.Stream) bool { return st.Behind() && !x.round.broken[st] }
	if !slices.ContainsFunc(s.outbox.Due(), backlog) {
		s.sealDueLocked(x.engine.oldestKept(x.slot))
	}
	budget := shardBudget
	for _, st := range s.outbox.Due() {
		if !x.round.broken[st] && budget > 0 {
			budget -= x.offerLocked(s, leg, st, budget)
		}
	}
	return budget < shardBudget || len(s.due) > 0
}

// offerLocked adds a stream's writes, unless they are in already, and returns their cost.
func (x *exchange) offerLocked(s *shard, leg *leg, st *outbox.Stream, budget int) (cost int) {
	if slices.Contains(x.streams[leg.writesFrom:], st) {
		return 1
	}
	ttl := time.Duration(x.engine.ttlOf(st.Bucket(), x.slot))*x.engine.cfg.Resolution + store.Grace
	x.writes, cost = s.outbox.Offer(x.writes, st, ttl, budget)
	for len(x.streams) < len(x.writes) {
		x.streams = append(x.streams, st)
	}
	return cost
}

// apply takes in the replies. It returns an error only if the server failed as
// a whole; one broken bucket fails just those who needed it.
func (x *exchange) apply(took time.Duration) (serverErr error) {
	note := func(err error) {
		if serverErr == nil && !errors.Is(err, store.ErrCorrupt) {
			serverErr = err
		}
	}
	for i := range x.writes {
		note(x.writes[i].Err)
	}
	for _, r := range x.reads {
		note(r.Err)
	}
	if l := x.lane; serverErr == nil && l.down.Load() && took < cmp.Or(time.Duration(l.patience.Load()), tripTimeout) {
		l.down.Store(false)
	}
	for _, s := range x.lane.shards {
		leg := &x.legs[s.index]
		if leg.writesFrom == leg.writesTo && len(leg.errands) == 0 && !leg.refresh.planned() {
			continue
		}
		s.mu.Lock()
		writeErr := x.applyWritesLocked(s, leg)
		if serverErr == nil && leg.writesFrom < leg.writesTo {
			s.answerLocked()
		}
		x.settleErrandsLocked(s, leg, writeErr)
		x.applyRefreshLocked(s, leg)
		s.trimLogLocked()
		s.mu.Unlock()
	}
	return serverErr
}

func (x *exchange) applyWritesLocked(s *shard, leg *leg) (first error) {
	for i := leg.writesFrom; i < leg.writesTo; i++ {
		w, st := &x.writes[i], x.streams[i]
		if w.Err == nil {
			if s.outbox.Observe(st, w.Mark) {
				x.engine.suspect.Store(true)
			}
			continue
		}
		first = cmp.Or(first, w.Err)
		if r := x.round; r != nil {
			if r.broken == nil {
				r.broken = make(map[*outbox.Stream]bool)
			}
			r.broken[st], r.err = true, cmp.Or(r.err, w.Err)
		}
	}
	return first
}

// reset empties the round trip and keeps its buffers. An errand that needed no
// trip after all is settled here.
func (x *exchange) reset() {
	for _, s := range x.lane.shards {
		leg := &x.legs[s.index]
		if len(leg.errands) > 0 {
			s.mu.Lock()
			x.settleErrandsLocked(s, leg, nil)
			s.mu.Unlock()
		}
		leg.writesFrom, leg.writesTo = 0, 0
	}
	clear(x.writes)
	clear(x.streams)
	clear(x.reads)
	x.writes, x.streams, x.reads = x.writes[:0], x.streams[:0], x.reads[:0]
}

// fail ends all the work in hand.
func (x *exchange) fail(err error) {
	x.lane.down.Store(true)
	for _, er := range x.errands {
		er.shard.mu.Lock()
		er.finishLocked(err)
		er.shard.mu.Unlock()
	}
	x.errands, x.reloading = nil, false
	x.endRound(err)
}

func (x *exchange) endRound(err error) {
	if r := x.round; r != nil {
		r.err, x.round = cmp.Or(err, r.err), nil
		x.lane.end(r)
	}
}
