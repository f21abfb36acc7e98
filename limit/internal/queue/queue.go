// Package queue takes a limiter's requests to Redis, many in each round trip. It
// reserves their hits, reads their windows, judges them in turn, and cancels what
// does not fit. It is the only way in which a limiter takes hits back.
package queue

import (
	"slices"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/limit/internal/fleet"
	"github.com/hitring/hitring/limit/internal/usage"
	"github.com/hitring/hitring/limit/internal/window"
	"github.com/hitring/hitring/store"
)

// maxRequests is how many of a shard's requests share one round trip.
const maxRequests = 4000

// Queues has a queue for each shard of one counter. It is safe for concurrent use.
type Queues struct {
	buffer *buffer.Buffer
	clock  *clock.Clock
	sender *sender.Sender
	fleet  *fleet.Fleet
	shards [store.Shards]queue
}

// New returns Queues with nothing in them.
func New(b *buffer.Buffer, s *sender.Sender, f *fleet.Fleet) *Queues {
	qs := &Queues{buffer: b, clock: b.Clock(), sender: s, fleet: f}
	for i := range qs.shards {
		qs.shards[i].all = qs
	}
	return qs
}

// queue is the job that takes one shard's requests and adjustments to Redis. The
// shard's lock guards it.
type queue struct {
	all         *Queues
	submitted   bool
	requests    []*Request
	adjustments []*adjustment
	groups      []*group // of the round trip in flight; those beyond the length are spare
	ticks       usage.Scratch
	costs       []int64 // for the next admissions
}

// group is requests that read the same slots, and so share their commands.
type group struct {
	lookup.Lookup
	number   int // from 1, as its usages know it
	rules    *window.Set
	plan     *window.Plan
	tick     int64 // as of which they are judged
	detailed bool
	usages   []*usage.Usage // one for each key
	requests []*Request
}

func (q *queue) add(s *buffer.Shard, r *Request) {
	q.requests = append(q.requests, r)
	q.submit(s)
}

func (q *queue) submit(s *buffer.Shard) {
	if !q.submitted {
		q.submitted = true
		q.all.sender.Submit(s.Index(), q)
	}
}

// Plan implements sender.Job.
func (q *queue) Plan(p *sender.Part) {
	for _, a := range q.adjustments {
		a.plan(p)
	}
	now, slot := q.all.clock.Read()
	tick := q.all.clock.TickOf(now)
	n := min(len(q.requests), maxRequests)
	for _, r := range q.requests[:n] {
		if !r.queued() {
			continue
		}
		e := p.Shard.Entry(r.Key)
		u := usage.Of(r.Rules, p.Shard, e)
		if r.state == waiting {
			r.stamp = q.all.buffer.StampAt(tick, r.Rules.Short())
			p.Shard.Put(e, r.stamp, r.N)
			r.enter(reserved, u)
		} else {
			r.enter(r.state, u)
		}
		if r.state == looking {
			r.stamp.Tick = tick
		}
		p.Send(e)
		q.groupFor(r).add(r)
	}
	q.requests = slices.Delete(q.requests, 0, n)
	// The read has to reach any slot that others can be in before it is answered.
	last := slot + ring.Lead + 1 + int64(2*q.all.sender.LastDelay(p.Shard.Index()).Seconds())/q.all.buffer.Layout().Resolution
	for _, g := range q.groups {
		g.prepare(p, last)
	}
}

func (q *queue) groupFor(r *Request) *group {
	detailed := len(r.details) > 0 && r.state == looking
	for _, g := range slices.Backward(q.groups) {
		// A key's requests must be judged in turn, so none may pass one in a later group.
		if g.rules.Shape == r.Rules.Shape && g.tick == r.stamp.Tick && g.detailed == detailed &&
			(r.usage.Group == g.number || (!detailed && r.usage.Group == 0 && len(g.Keys) < store.MaxFields)) {
			return g
		}
	}
	q.groups = slices.Grow(q.groups, 1)[:len(q.groups)+1]
	g := &q.groups[len(q.groups)-1]
	if *g == nil {
		*g = new(group)
	}
	(*g).number, (*g).rules, (*g).tick, (*g).detailed = len(q.groups), r.Rules, r.stamp.Tick, detailed
	return *g
}

func (g *group) add(r *Request) {
	if u := r.usage; u.Group != g.number {
		u.Group = g.number
		g.usages, g.Keys = append(g.usages, u), append(g.Keys, r.Key)
	}
	g.requests = append(g.requests, r)
}

func (g *group) prepare(p *sender.Part, last int64) {
	var details []window.Detail
	if g.detailed {
		for _, r := range g.requests {
			details = append(details, r.details...)
		}
	}
	g.plan = g.rules.Plan(p.Shard.Buffer().Layout(), clock.SlotOfTick(g.tick), last, slices.Compact(details))
	g.Plan(p.Shard, g.plan.Spans)
	g.AddFloors(g.plan.HoldsNow)
	p.Read(&g.Lookup)
}

// Settle implements sender.Job.
func (q *queue) Settle(p *sender.Part) bool {
	delivered, writeErr := p.Delivered()
	q.adjustments = slices.DeleteFunc(q.adjustments, func(a *adjustment) bool { return a.settle(p, delivered || writeErr != nil) })
	now, slot := q.all.clock.Read()
	var again []*Request
	for _, g := range q.groups {
		if writeErr == nil && (!delivered || slot+ring.Lead > g.plan.Last) {
			again = append(again, g.requests...)
			continue
		}
		err := writeErr
		if err == nil {
			err = g.load(q, p.Shard, now)
		}
		// Those that only look come last, and so see what became of the reservations.
		for _, state := range [...]requestState{reserved, looking} {
			for i, r := range g.requests {
				if r == nil || !r.queued() || r.state != state {
					continue
				}
				if g.requests[i] = nil; err != nil { // once answered, it is its caller's again
					r.fail(p.Shard, err)
				} else {
					q.judge(p.Shard, r, g.tick)
				}
			}
		}
	}
	q.requests = slices.Insert(q.requests, 0, again...)
	q.emptyGroups()
	p.Shard.Shrink()
	q.submitted = len(q.requests)+len(q.adjustments) > 0
	return !q.submitted
}

func (g *group) load(q *queue, s *buffer.Shard, now int64) error {
	for i, u := range g.usages {
		if u.Entry() == nil {
			s.Attach(s.Entry(g.Keys[i]), &u.View, u) // it was evicted during the round trip
		}
		s.MoveToPending(u.Entry()) // hits admitted during it are unconfirmed
	}
	if err := g.Complete(s, false); err != nil {
		return err
	}
	for i, u := range g.usages {
		if err := u.Load(g.plan, &g.Lookup, i, now, q.all.fleet.SlackServers(now, now), &q.ticks); err != nil {
			return err
		}
	}
	return nil
}

// judge decides a request on the hits that came before it. It cancels a refused
// reservation at once, so that the next in turn finds the room.
func (q *queue) judge(s *buffer.Shard, r *Request, tick int64) {
	u, next := r.usage, idle
	r.Verdict = u.Judge(r.Rules, tick, r.N, u.Unjudged)
	u.Judged(r.Verdict.Allowed, r.state == reserved)
	switch {
	case !r.Verdict.Allowed:
		r.Firm = u.Undecided == 0 || !u.Judge(r.Rules, tick, r.N, u.Unjudged+u.Undecided).Allowed
		var more window.Detail
		if more, r.Vague = u.Vague(r.Rules, &r.Verdict); r.Vague {
			r.details = append(r.details, more)
		}
		if r.state == reserved {
			q.change(s, adjustment{key: r.Key, stamp: r.stamp, n: -r.N, floor: u.Floor, verify: true, checked: true})
		}
	case r.state == reserved:
		if q.admit(&r.Admission, r.Rules, u, r.stamp, r.N); r.Joint {
			next = undecided
		}
	case r.N == 0:
		q.admit(&r.Admission, r.Rules, u, q.all.buffer.StampAt(tick, r.Rules.Short()), 0)
	}
	r.answer(next)
}

// Fail implements sender.Job.
func (q *queue) Fail(p *sender.Part, err error) {
	for _, g := range q.groups {
		q.requests = append(q.requests, g.requests...)
	}
	for _, r := range q.requests {
		if r.queued() {
			r.fail(p.Shard, err)
		}
	}
	q.emptyGroups()
	q.requests, q.adjustments, q.submitted = nil, nil, false // their hits go with the next flush
}

func (q *queue) emptyGroups() {
	for _, g := range q.groups {
		for _, u := range g.usages {
			u.Group = 0
		}
		g.Abandon()
		clear(g.usages)
		clear(g.requests)
		g.usages, g.requests, g.Keys = g.usages[:0], g.requests[:0], g.Keys[:0]
	}
	const spare = 4
	if q.groups = q.groups[:0]; cap(q.groups) > spare {
		q.groups = nil
	}
}
