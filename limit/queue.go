package limit

import (
	"slices"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/store"
)

// maxRequests is how many of a shard's requests share one round trip.
const maxRequests = 4000

// queue is the job that takes one shard's requests and adjustments to Redis. The
// shard's lock guards it.
type queue struct {
	desk        *desk
	submitted   bool
	requests    []*request
	adjustments []*adjustment
	groups      []*group // of the round trip in flight; those beyond the length are spare
	ticks       []slotTicks
	costs       []int64 // for the next admissions
}

// group is requests that read the same slots, and so share their commands.
type group struct {
	lookup.Lookup
	limiter  *Limiter
	plan     *readPlan
	tick     int64 // as of which they are judged
	detailed bool
	usages   []*usage // one for each key
	requests []*request
}

func (q *queue) add(s *buffer.Shard, r *request) {
	q.requests = append(q.requests, r)
	q.submit(s)
}

func (q *queue) submit(s *buffer.Shard) {
	if !q.submitted {
		q.submitted = true
		q.desk.sender.Submit(s.Index(), q)
	}
}

// Plan implements sender.Job.
func (q *queue) Plan(p *sender.Part) {
	for _, a := range q.adjustments {
		a.plan(p)
	}
	now, slot := q.desk.clock.Read()
	tick := q.desk.clock.TickOf(now)
	n := min(len(q.requests), maxRequests)
	for _, r := range q.requests[:n] {
		if !r.queued() {
			continue
		}
		e := p.Shard.Entry(r.key)
		u := r.limiter.usageOf(p.Shard, e)
		if r.state == waiting {
			r.stamp = q.desk.buffer.StampAt(tick, r.limiter.short)
			p.Shard.Put(e, r.stamp, r.n)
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
	last := slot + ring.Lead + 1 + int64(2*q.desk.sender.LastDelay(p.Shard.Index()).Seconds())/q.desk.buffer.Layout().Resolution
	for _, g := range q.groups {
		g.prepare(p, last)
	}
}

func (q *queue) groupFor(r *request) *group {
	detailed := len(r.details) > 0 && r.state == looking
	for _, g := range slices.Backward(q.groups) {
		// A key's requests must be judged in turn, so none may pass one in a later group.
		if g.limiter.shape == r.limiter.shape && g.tick == r.stamp.Tick && g.detailed == detailed &&
			(r.usage.group == g || (!detailed && r.usage.group == nil && len(g.Keys) < store.MaxFields)) {
			return g
		}
	}
	q.groups = slices.Grow(q.groups, 1)[:len(q.groups)+1]
	g := &q.groups[len(q.groups)-1]
	if *g == nil {
		*g = new(group)
	}
	(*g).limiter, (*g).tick, (*g).detailed = r.limiter, r.stamp.Tick, detailed
	return *g
}

func (g *group) add(r *request) {
	if u := r.usage; u.group != g {
		u.group = g
		g.usages, g.Keys = append(g.usages, u), append(g.Keys, r.key)
	}
	g.requests = append(g.requests, r)
}

func (g *group) prepare(p *sender.Part, last int64) {
	l, now := g.limiter, clock.SlotOfTick(g.tick)
	y := l.desk.buffer.Layout()
	if g.detailed {
		var details []detail
		for _, r := range g.requests {
			details = append(details, r.details...)
		}
		g.plan = l.plan(y, now, last, slices.Compact(details))
	} else if g.plan = l.lastPlan.Load(); g.plan == nil || g.plan.layout != y || g.plan.now != now || g.plan.last != last {
		g.plan = l.plan(y, now, last, nil)
		l.lastPlan.Store(g.plan)
	}
	g.Plan(p.Shard, g.plan.spans)
	g.AddFloors(g.plan.holdsNow)
	p.Read(&g.Lookup)
}

// Settle implements sender.Job.
func (q *queue) Settle(p *sender.Part) bool {
	delivered, writeErr := p.Delivered()
	q.adjustments = slices.DeleteFunc(q.adjustments, func(a *adjustment) bool { return a.settle(p, delivered || writeErr != nil) })
	now, slot := q.desk.clock.Read()
	var again []*request
	for _, g := range q.groups {
		if writeErr == nil && (!delivered || slot+ring.Lead > g.plan.last) {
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
					q.judge(p.Shard, r, g.tick, now)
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
		if err := u.load(g.plan, &g.Lookup, i, &q.ticks); err != nil {
			u.read = nil
			return err
		}
		u.readAt, u.usedAt, u.servers = now, now, q.desk.slackServers(now, now)
	}
	return nil
}

// judge decides a request on the hits that came before it. It cancels a refused
// reservation at once, so that the next in turn finds the room.
func (q *queue) judge(s *buffer.Shard, r *request, tick, now int64) {
	l, u, d := r.limiter, r.usage, &r.decision
	v := l.judge(u, tick, r.n, u.unjudged)
	if u.over = !v.allowed; r.state == reserved || v.allowed {
		u.overSince = 0
	} else if u.overSince == 0 {
		u.overSince = now
	}
	next, counted := idle, int64(0)
	switch {
	case !v.allowed:
		r.firm = u.undecided == 0 || !l.judge(u, tick, r.n, u.unjudged+u.undecided).allowed
		var more detail
		if more, r.vague = u.read.vague(&v); r.vague {
			r.details = append(r.details, more)
		}
		if r.state == reserved {
			q.change(s, adjustment{key: r.key, stamp: r.stamp, n: -r.n, floor: u.floor, verify: true, checked: true})
		}
	case r.state == reserved:
		if d.admission, counted = l.newAdmission(u, r.stamp, r.n), r.n; r.joint {
			next = undecided
		}
	case r.n == 0:
		d.admission = l.newAdmission(u, q.desk.buffer.StampAt(tick, l.short), 0)
	}
	d.set(&v, counted, q.desk.clock)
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
			u.group = nil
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
