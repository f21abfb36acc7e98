package limit

import (
	"fmt"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/store"
)

// costsAtOnce is how many admissions share an allocation.
const costsAtOnce = 64

// admission says where a Decision's hits were counted.
type admission struct {
	limiter *Limiter // that judged them; nil if there are none
	owner   *Limiter // that was asked
	key     string
	stamp   buffer.Stamp
	floor   floor
	asked   int64
	cost    *int64 // what it counts now. Copies of the Decision share it, and the shard's lock guards it.
}

func (l *Limiter) newAdmission(u *usage, stamp buffer.Stamp, n int64) admission {
	q := &l.desk.queues[u.shard.Index()]
	if len(q.costs) == 0 {
		q.costs = make([]int64, costsAtOnce)
	}
	cost := &q.costs[0]
	*cost, q.costs = n, q.costs[1:]
	return admission{limiter: l, owner: l, key: u.Entry().Key(), stamp: stamp, floor: u.floor, asked: n, cost: cost}
}

// tick returns where a usage has the admission's hits.
func (a *admission) tick() int64 {
	if a.stamp.Fine {
		return a.stamp.Tick
	}
	return clock.LastTick(a.stamp.Slot())
}

// Adjust makes an admission cost actual hits, more or fewer than it asked for, for
// a cost that is known only afterwards. Repeating it changes nothing. More hits are
// counted even if they go over a limit, and later calls are then refused.
//
// The hits change in the slot of the admission, unless a Reset has taken them
// since. It does not wait for Redis: this server sees the change at once, and the
// others within a few round trips.
func (l *Limiter) Adjust(d Decision, actual int64) error {
	if actual < 0 || actual > ring.MaxAdd {
		return fmt.Errorf("%w: the cost is %d, and must be from 0 to 2^40", aggregator.ErrInvalid, actual)
	}
	return l.recost(&d.admission, func(int64) (int64, error) { return actual, nil })
}

// Refund gives back n of the hits that d admitted, as Adjust does. Several Refunds
// of a Decision, or of its copies, together give back no more than it counted.
func (l *Limiter) Refund(d Decision, n int64) error {
	if n == 0 {
		return nil
	}
	return l.recost(&d.admission, func(cost int64) (int64, error) {
		if most := max(cost, d.admission.asked); n < 0 || n > most {
			return 0, fmt.Errorf("%w: n is %d, and must be from 0 to the %d that were counted", aggregator.ErrInvalid, n, most)
		}
		return max(0, cost-n), nil
	})
}

func (l *Limiter) recost(a *admission, newCost func(old int64) (int64, error)) error {
	if a.owner != l {
		return fmt.Errorf("%w: this Limiter counted no hits for the Decision", aggregator.ErrInvalid)
	}
	b := l.desk.buffer
	s, e := b.LockKey(a.key)
	cost, err := newCost(*a.cost)
	if err == nil {
		err = b.Writable()
	}
	var refused int64
	switch {
	case err != nil || cost == *a.cost:
	case e != nil || s.MakeRoom(nil, a.key):
		a.setCost(s, cost, false)
	default:
		err, refused = b.ErrFull(), max(0, cost-*a.cost)
	}
	s.Unlock()
	if refused > 0 {
		l.desk.node.Refused(refused, err)
	}
	return err
}

// setCost takes fresh for an admission that its caller has not yet been told of.
func (a *admission) setCost(s *buffer.Shard, cost int64, fresh bool) {
	d, n := a.limiter.desk, cost-*a.cost
	*a.cost = cost
	stamp := d.buffer.Corrected(a.stamp)
	if _, now := d.clock.Read(); n == 0 || stamp.Slot() < d.buffer.Layout().Oldest(now) {
		return // the hits no longer count anyway
	}
	if u := a.limiter.findUsage(s.Find(a.key)); u != nil && u.offline != nil {
		u.offline.Add(a.tick(), max(n, -u.offline.Sum(a.tick(), a.tick())))
	}
	d.queues[s.Index()].change(s, adjustment{key: a.key, stamp: stamp, n: n, floor: a.floor, verify: n < 0, checked: fresh})
}

// adjustment is a change to a key's hits, on its way to Redis. Hits that a Reset
// has taken must not be given back too, so it reads the slot's floor before it is
// sent and after, and undoes itself if that has risen.
type adjustment struct {
	key     string
	stamp   buffer.Stamp
	n       int64
	floor   floor // as the admission knew it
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
	if q.desk.sender.Failure(s.Index()) == nil && len(q.adjustments) < maxRequests {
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
	if f := a.floor; !y.Has(f.level) || y.SlotOf(f.level, slot) != f.slot || !y.Holds(f.level, slot, now) {
		// The admission did not read this floor, so any at all may be newer than it.
		l := y.Finest(slot, now)
		a.floor = floor{level: l, slot: y.SlotOf(l, slot)}
	}
	a.read.Keys = []string{a.key}
	a.read.Plan(p.Shard, []level.Span{{Level: a.floor.level, First: a.floor.slot, Last: a.floor.slot}})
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
		if hits, err := a.read.Floor(0, a.floor.level, a.floor.slot); err == nil && hits > a.floor.hits {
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
