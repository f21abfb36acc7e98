package queue

import (
	"cmp"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/limit/internal/usage"
	"github.com/hitring/hitring/limit/internal/window"
	"github.com/hitring/hitring/store"
)

// costsAtOnce is how many admissions share an allocation.
const costsAtOnce = 64

// Admission says where some hits were counted. The zero value is none.
type Admission struct {
	queue *queue
	rules *window.Set // that judged them
	key   string
	stamp buffer.Stamp
	floor usage.Floor
	asked int64
	cost  *int64 // what it counts now. Copies share it, and the shard's lock guards it.
}

// admit fills an Admission in where it lies. Copying it would be a good part of a decision from memory.
func (q *queue) admit(a *Admission, rules *window.Set, u *usage.Usage, stamp buffer.Stamp, n int64) {
	if len(q.costs) == 0 {
		q.costs = make([]int64, costsAtOnce)
	}
	cost := &q.costs[0]
	*cost, q.costs = n, q.costs[1:]
	a.queue, a.rules, a.key, a.stamp, a.floor, a.asked, a.cost = q, rules, u.Entry().Key(), stamp, u.Floor, n, cost
}

// Admit counts hits without asking Redis.
func (qs *Queues) Admit(a *Admission, s *buffer.Shard, rules *window.Set, u *usage.Usage, tick, n int64) {
	stamp := qs.buffer.StampAt(tick, rules.Short())
	u.Admit(stamp, n)
	qs.shards[s.Index()].admit(a, rules, u, stamp, n)
}

// Made is false for the zero value.
func (a *Admission) Made() bool { return a.cost != nil }

// Stamp returns when the hits were counted.
func (a *Admission) Stamp() buffer.Stamp { return a.stamp }

// Recost changes what the admission counts. It also returns the hits that memory had no room for.
func (a *Admission) Recost(newCost func(cost, asked int64) (int64, error)) (refused int64, err error) {
	b := a.queue.all.buffer
	s, e := b.LockKey(a.key)
	defer s.Unlock()
	cost, err := newCost(*a.cost, a.asked)
	if err = cmp.Or(err, b.Writable()); err != nil || cost == *a.cost {
		return 0, err
	}
	if e == nil && !s.MakeRoom(nil, a.key) {
		return max(0, cost-*a.cost), b.ErrFull()
	}
	a.setCost(s, cost, false)
	return 0, nil
}

// setCost takes fresh for an admission that its caller has not yet been told of.
func (a *Admission) setCost(s *buffer.Shard, cost int64, fresh bool) {
	b, n := s.Buffer(), cost-*a.cost
	*a.cost = cost
	stamp := b.Corrected(a.stamp)
	if _, now := b.Clock().Read(); n == 0 || stamp.Slot() < b.Layout().Oldest(now) {
		return // the hits no longer count anyway
	}
	if u := usage.Find(a.rules, s.Find(a.key)); u != nil {
		u.AddOffline(a.stamp, n)
	}
	a.queue.change(s, adjustment{key: a.key, stamp: stamp, n: n, floor: a.floor, verify: n < 0, checked: fresh})
}

// adjustment is a change to a key's hits, on its way to Redis. Hits that a Reset
// has taken must not be given back too, so it reads the slot's floor before it is
// sent and after, and undoes itself if that has risen.
type adjustment struct {
	key     string
	stamp   buffer.Stamp
	n       int64
	floor   usage.Floor // as the admission knew it
	verify  bool
	checked bool // the floor was read just now, so it can be sent
	planned bool
	read    lookup.Lookup
}

// change counts an adjustment's hits, and has them sent. In an outage they wait for a flush.
func (q *queue) change(s *buffer.Shard, a adjustment) {
	e := s.Entry(a.key)
	s.MoveToPending(e)
	s.Put(e, a.stamp, a.n)
	if q.all.sender.Failure(s.Index()) == nil && len(q.adjustments) < maxRequests {
		q.adjustments = append(q.adjustments, &a)
		q.submit(s)
	}
}

func (a *adjustment) plan(p *sender.Part) {
	if a.planned = true; a.checked || !a.verify {
		p.Send(p.Shard.Find(a.key))
	}
	if !a.verify {
		return
	}
	b := p.Shard.Buffer()
	_, now := b.Clock().Read()
	y, slot := b.Layout(), a.stamp.Slot()
	if f := a.floor; !y.Has(f.Level) || y.SlotOf(f.Level, slot) != f.Slot || !y.Holds(f.Level, slot, now) {
		// The admission did not read this floor, so any at all may be newer than it.
		l := y.Finest(slot, now)
		a.floor = usage.Floor{Level: l, Slot: y.SlotOf(l, slot)}
	}
	a.read.Keys = []string{a.key}
	a.read.Plan(p.Shard, []level.Span{{Level: a.floor.Level, First: a.floor.Slot, Last: a.floor.Slot}})
	a.read.AddFloors(func(store.Bucket) bool { return true })
	a.read.Abandon() // only the floor is wanted
	p.Read(&a.read)
}

func (a *adjustment) settle(p *sender.Part, delivered bool) (done bool) {
	if !a.planned {
		return false
	}
	sent := a.checked || !a.verify
	a.planned, a.checked = false, true
	if a.verify && a.read.Reads[0].Err == nil {
		if hits, err := a.read.Floor(0, a.floor.Level, a.floor.Slot); err == nil && hits > a.floor.Hits {
			e := p.Shard.Entry(a.key)
			p.Shard.Put(e, a.stamp, -a.n)
			p.Shard.DropViews(e)
			p.ExtendFlush()
			a.verify = false
			return false
		}
	}
	return sent && delivered
}
