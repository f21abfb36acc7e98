package limit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit/internal/line"
	"github.com/hitring/hitring/limit/internal/window"
	"github.com/hitring/hitring/store"
)

const (
	// spread is how much slower than the fastest round trip an admission's may be.
	// Wait keeps each hit in its windows for that much longer, and for leeway: the time
	// until its caller runs, and what the servers' clocks may differ by.
	spread, leeway = 30 * time.Millisecond, 15 * time.Millisecond

	// maxLate is how often a call gives back an admission that was slower still, and asks again.
	maxLate = 3

	// lookEvery is how soon a caller that waits notices a Reset or an Adjust.
	lookEvery = time.Second

	// maxYield is the longest that a server holds back for the others' sake, and
	// scarce the admissions left for each server below which it does.
	maxYield = 100 * time.Millisecond
	scarce   = 8
)

var errDeadline = fmt.Errorf("hitring: the limit has no room before the deadline: %w", context.DeadlineExceeded)

// lineName says who waits in one line: callers for the same key under the same rules.
type lineName struct{ rules, key string }

// turns is what each caller in a line learns for the next.
type turns struct {
	refused  bool      // someone was
	admitted time.Time // when the last call that passed began
}

// Wait is Allow for a caller that would rather wait than be refused, such as the
// client of someone else's API. It returns once the hits are admitted, and so that
// no stretch of a Window's length sees calls for more than Max return.
//
// On each server the callers for a key take turns, and only the first asks Redis.
// Between servers, the one that has gone longest without an admission asks first.
// Wait uses no Slack.
//
// The errors are those of Allow, and with one nothing is counted. A Max of 0 is
// ErrTooLarge. If the deadline of ctx cannot be met, Wait returns a
// context.DeadlineExceeded at once. Closing the Counter ends it too.
func (l *Limiter) Wait(ctx context.Context, key string, n int64) (d Decision, err error) {
	err = l.lengthened().wait(ctx, &d, key, n)
	if d.owner = l; l.cfg.Observe != nil {
		l.cfg.Observe(ctx, key, d, err)
	}
	return d, err
}

// lengthened returns the Limiter with which Wait judges.
func (l *Limiter) lengthened() *Limiter {
	if long := l.forWait.Load(); long != nil {
		return long
	}
	rules := slices.Clone(l.rules.Rules)
	for i := range rules {
		rules[i].Lengthen(l.desk.clock.TickOf(int64(spread+leeway)) + 1)
	}
	long := &Limiter{desk: l.desk, cfg: l.cfg, rules: window.NewSet(rules), name: fmt.Sprint(l.cfg.OnOutage, l.cfg.Rules)}
	l.forWait.Store(long)
	return long
}

func (l *Limiter) wait(ctx context.Context, d *Decision, key string, n int64) error {
	if _, err := l.withoutRedis(d, key, n, false); err != nil {
		return err
	}
	if l.rules.Most() == 0 {
		return fmt.Errorf("%w: a rule's Max is 0", ErrTooLarge)
	}
	deadline, _ := ctx.Deadline()
	place := l.desk.lines.Join(lineName{l.name, key}, n, deadline, l.leastTime)
	turn, err := await(ctx, l, place.Turn)
	switch {
	case err != nil:
	case !turn:
		err = errDeadline
	default:
		err = l.takeTurn(ctx, d, place, key, n)
	}
	if err != nil || !place.State().refused || d.Remaining >= scarce*max(n, 1)*l.desk.Limiters() {
		place.Leave()
		return err
	}
	// What little room is left is offered to the other servers first.
	place.Served()
	time.AfterFunc(yield(d.Rule, n, 0)-time.Since(place.State().admitted), place.Leave)
	return nil
}

// takeTurn asks until the call passes.
func (l *Limiter) takeTurn(ctx context.Context, d *Decision, place *line.Place[turns], key string, n int64) error {
	t := place.State()
	if t.admitted.IsZero() {
		t.admitted = time.Now()
	}
	for late := 0; ; {
		began := time.Now()
		*d = Decision{}
		if err := l.allow(ctx, d, key, n); err != nil {
			return err
		}
		fastest := l.desk.trips.Note(l.desk.sender.LastDelay(store.ShardOf(key)))
		if d.Allowed {
			if late++; n > 0 && late <= maxLate && l.tooLate(d, fastest) && l.Adjust(*d, 0) == nil {
				continue
			}
			t.admitted = began
			return nil
		}
		t.refused = true
		opens := time.Now().Add(d.RetryAfter)
		place.Postpone(opens)
		pause := d.RetryAfter + yield(d.Rule, n, opens.Sub(t.admitted))
		if deadline, ok := ctx.Deadline(); ok && deadline.Before(opens) {
			return errDeadline
		} else if ok {
			pause = min(pause, d.RetryAfter+deadline.Sub(opens)/2)
		}
		if d.RetryAfter > lookEvery {
			pause = min(lookEvery, d.RetryAfter-lookEvery/2)
		}
		if _, err := await(ctx, l, time.After(pause)); err != nil {
			return err
		}
	}
}

func await[T any](ctx context.Context, l *Limiter, c <-chan T) (value T, err error) {
	select {
	case value = <-c:
	case <-ctx.Done():
		err = ctx.Err()
	case <-l.desk.node.Done():
		err = aggregator.ErrClosed
	}
	return value, err
}

// yield returns how long to leave new room to other servers. It shrinks with the time
// since this one's last admission, and is never so long that room goes unused.
func yield(r Rule, n int64, since time.Duration) time.Duration {
	pace := float64(r.length()) * float64(max(n, 1)) / float64(r.Max)
	return time.Duration(min(pace/2, float64(maxYield)) * pace / (pace + float64(since)))
}

// tooLate reports whether an admission took so long that its hits will leave a
// window less than that window's length from now.
func (l *Limiter) tooLate(d *Decision, fastest time.Duration) bool {
	now, tick := l.desk.node.Now(), d.admission.Stamp().Tick
	for i, r := range l.cfg.Rules {
		if r.Window > 0 && l.desk.clock.TickStart(l.rules.Rules[i].Leaves(tick, tick)).Sub(now)+fastest < r.Window+leeway {
			return !d.Degraded
		}
	}
	return false
}

// leastTime returns how long after the first of so many hits the last can pass.
func (l *Limiter) leastTime(hits int64) (least time.Duration) {
	const mostWindows = 100 // keeps the product in range
	for _, r := range l.cfg.Rules {
		least = max(least, time.Duration(min((hits-1)/r.Max, mostWindows))*r.Window)
	}
	return least
}
