package limit

import (
	"context"
	"fmt"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/ring"
)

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
	return l.recost(&d, func(_, _ int64) (int64, error) { return actual, nil })
}

// Refund gives back n of the hits that d admitted, as Adjust does. Several Refunds
// of a Decision, or of its copies, together give back no more than it counted.
func (l *Limiter) Refund(d Decision, n int64) error {
	if n == 0 {
		return nil
	}
	return l.recost(&d, func(cost, asked int64) (int64, error) {
		if most := max(cost, asked); n < 0 || n > most {
			return 0, fmt.Errorf("%w: n is %d, and must be from 0 to the %d that were counted", aggregator.ErrInvalid, n, most)
		}
		return max(0, cost-n), nil
	})
}

func (l *Limiter) recost(d *Decision, newCost func(cost, asked int64) (int64, error)) error {
	if d.owner == l && d.Allowed && d.Degraded && !d.admission.Made() {
		return l.desk.buffer.ErrFull() // so Admit let it through uncounted
	}
	if d.owner != l || !d.admission.Made() {
		return fmt.Errorf("%w: this Limiter counted no hits for the Decision", aggregator.ErrInvalid)
	}
	refused, err := d.admission.Recost(newCost)
	if refused > 0 {
		l.desk.node.Refused(refused, err)
	}
	return err
}

// Receipt returns what another process needs to Resume an admission, at its present
// cost. It is nil if nothing was admitted.
//
// A receipt is not signed, and nothing stops it from being resumed twice. If it goes
// through a client's hands, the caller has to see to both.
func (d Decision) Receipt() []byte {
	if !d.admission.Made() {
		return nil
	}
	return d.admission.Receipt(d.owner.desk.node.Store().Name())
}

// Resume turns a Receipt for a key into a Decision that l can Adjust or Refund. Any
// Limiter on a Counter of the same name will do, whatever its rules. Of the
// Decision's fields only Allowed is set.
//
// It does no I/O, unless the Counter has yet to hear from Redis. Then it waits for
// up to the Timeout, and fails if Redis is away.
func (l *Limiter) Resume(key string, receipt []byte) (d Decision, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), l.patience())
	defer cancel()
	if _, err = l.desk.node.Ready(ctx); err == nil {
		d.admission, err = l.desk.queues.Resume(l.rules, l.desk.node.Store().Name(), key, receipt)
	}
	d.Allowed, d.owner = err == nil, l
	return d, err
}
