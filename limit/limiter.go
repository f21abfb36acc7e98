// Package limit enforces rate limits across servers, over true sliding windows
// and periods of the calendar, on an aggregator.Counter.
//
// Admitted hits are ordinary hits of that Counter, so Count, Series and Top
// report on them. Refused ones do not stay counted.
package limit

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/node"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/limit/internal/fleet"
	"github.com/hitring/hitring/limit/internal/line"
	"github.com/hitring/hitring/limit/internal/queue"
	"github.com/hitring/hitring/limit/internal/usage"
	"github.com/hitring/hitring/limit/internal/window"
)

// ErrTooLarge is an n above some rule's Max, which can never pass. It is also an
// aggregator.ErrInvalid, and comes with a Decision that names the Rule.
var ErrTooLarge = fmt.Errorf("%w: n can never fit", aggregator.ErrInvalid)

// Limiter decides whether a key may have more hits. Most callers want only Allow.
//
// An exact decision reserves the hits in Redis, reads the windows, and cancels the
// reservation if one is over. Whoever came first is seen by all who came later, so
// the fleet never admits more than Max. Concurrent calls share a round trip.
//
// A Limiter is safe for concurrent use, and lives as long as its Counter.
type Limiter struct {
	desk  *desk
	cfg   Config
	rules *window.Set // one for each of cfg's
	slack int64       // hits that the fleet may admit unseen
	name  string      // of its lines, if it is Wait's

	lateAt  atomic.Int64 // the Counter's age when Redis was last too slow for this Limiter
	lastAnd atomic.Pointer[pairing]
	forWait atomic.Pointer[Limiter]
}

// desk is what all Limiters of one Counter share.
type desk struct {
	fleet.Fleet
	node   *node.Node
	buffer *buffer.Buffer
	clock  *clock.Clock
	sender *sender.Sender
	queues *queue.Queues
	lines  line.Lines[lineName, turns]
	trips  line.Fastest // of Wait

	// A request has a channel and a timer, which must not pass from one test's
	// synctest bubble to another's, as they would through a pool of the package's.
	requests sync.Pool
}

func newDesk(n *node.Node) *desk {
	d := &desk{node: n, buffer: n.Buffer(), clock: n.Buffer().Clock(), sender: n.Sender()}
	d.queues = queue.New(d.buffer, d.sender, &d.Fleet)
	return d
}

// Counter returns the Counter that holds the Limiter's counts.
func (l *Limiter) Counter() *aggregator.Counter { return (*aggregator.Counter)(l.desk.node) }

// Slack returns the Slack of its Config.
func (l *Limiter) Slack() float64 { return l.cfg.Slack }

// Allow admits and counts n hits if every rule has room for them all. With n = 0
// it only looks, and is Allowed if one hit would be.
//
// An outage is no error: the decision follows OnOutage and is Degraded. The errors
// are a bad key or n, ErrTooLarge, a Counter that is closed or that Redis has only
// ever refused, and the end of ctx. With any of them nothing is counted.
func (l *Limiter) Allow(ctx context.Context, key string, n int64) (d Decision, err error) {
	err = l.allow(ctx, &d, key, n)
	if l.cfg.Observe != nil {
		l.cfg.Observe(ctx, key, d, err)
	}
	return d, err
}

// Peek returns the decision that a call for one hit would get, with the room as it
// is. It counts nothing, and Observe does not hear of it.
func (l *Limiter) Peek(ctx context.Context, key string) (d Decision, err error) {
	err = l.allow(ctx, &d, key, 0)
	d.owner, d.admission = nil, queue.Admission{}
	return d, err
}

func (l *Limiter) allow(ctx context.Context, d *Decision, key string, n int64) error {
	if decided, err := l.withoutRedis(d, key, n, true); decided || err != nil {
		return err
	}
	r := l.newRequest(key, n)
	err := decide(ctx, []*request{r})
	if err == nil {
		*d = r.decision
	}
	r.recycle()
	return err
}

// withoutRedis checks a call, and decides it if the rules alone or memory can.
func (l *Limiter) withoutRedis(d *Decision, key string, n int64, mayAdmit bool) (decided bool, err error) {
	if n < 0 {
		return false, fmt.Errorf("%w: n is %d, and must not be negative", aggregator.ErrInvalid, n)
	}
	if err := buffer.CheckKey(key); err != nil {
		return false, err
	}
	if most := l.rules.Most(); most > 0 && n > most {
		d.Rule, d.refuses = l.cfg.Rules[l.rules.Smallest], true
		return false, fmt.Errorf("%w: it is %d, and a rule's Max is %d", ErrTooLarge, n, most)
	}
	s, e := l.desk.buffer.LockKey(key)
	if err = l.desk.buffer.Writable(); err == nil {
		decided = l.fromMemory(d, s, e, n, mayAdmit)
	}
	s.Unlock()
	return decided, err
}

// fromMemory decides without Redis if the last read of it allows that.
func (l *Limiter) fromMemory(d *Decision, s *buffer.Shard, e *buffer.Entry, n int64, mayAdmit bool) (decided bool) {
	if l.rules.Most() == 0 {
		l.fill(d, new(l.rules.Unused(l.tick())), 0)
		return true
	}
	u := usage.Find(l.rules, e)
	if u == nil || (l.slack == 0 && !u.Over) {
		return false
	}
	var latest, tick int64 // latest is now, or up to a second later
	if l.rules.Short() {
		latest, _ = l.desk.clock.Read()
		tick = l.desk.clock.TickOf(latest)
	} else {
		latest, tick = s.Glance()
		tick *= clock.Ticks
	}
	if !u.Fresh(latest) {
		return false
	}
	u.Use(latest, clock.SlotOfTick(tick))
	v := u.Judge(l.rules, tick, n, 0)
	if !v.Allowed {
		decided = u.Refuses(l.rules, &v, latest, tick, n)
	} else if decided = l.slack > 0 && mayAdmit && u.HasSlack(&l.desk.Fleet, l.slack, latest, n) && s.HasRoom(e); decided {
		l.desk.queues.Admit(&d.admission, s, l.rules, u, tick, n)
	}
	if decided {
		l.fill(d, &v, n)
	}
	return decided
}

func (l *Limiter) tick() int64 { return l.desk.clock.TickOf(l.desk.node.Now().UnixNano()) }

// patience returns how long to wait for one answer from Redis.
func (l *Limiter) patience() time.Duration {
	if l.cfg.Timeout != 0 {
		return l.cfg.Timeout
	}
	return max(defaultTimeout, startTimeout-l.desk.node.Age())
}
