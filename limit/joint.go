package limit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit/internal/usage"
	"github.com/hitring/hitring/limit/internal/window"
)

// MaxAsks is the most that one call of AllowAll takes.
const MaxAsks = 32

// Ask is N hits on one key of one Limiter. With N = 0 it counts nothing, and needs
// room for one hit.
type Ask struct {
	Limiter *Limiter
	Key     string
	N       int64
}

// Decisions has a Decision for each Ask of an AllowAll. All are Allowed, or none
// is. Those that had room, and were refused for another's sake, have no RetryAfter.
type Decisions []Decision

// Allowed reports whether the call passed.
func (ds Decisions) Allowed() bool {
	return ds != nil && !slices.ContainsFunc(ds, func(d Decision) bool { return !d.Allowed })
}

// Binding returns the Decision to tell a client of: after a refusal the one with
// the longest wait, and otherwise the one with the least room.
func (ds Decisions) Binding() Decision {
	switch len(ds) {
	case 0:
		return Decision{Allowed: ds.Allowed()}
	case 1:
		return ds[0]
	}
	return slices.MinFunc(ds, func(a, b Decision) int {
		switch {
		case a.refuses == b.refuses:
			return cmp.Or(cmp.Compare(b.RetryAfter, a.RetryAfter), cmp.Compare(a.Remaining, b.Remaining))
		case a.refuses:
			return -1
		}
		return 1
	})
}

// AllowAll admits and counts every Ask, or none. They may be of different Limiters
// and Counters, and take one round trip's time together. It is always exact, and
// uses no Slack.
//
// Asks for the same key of the same Counter must agree on N. Their hits count once,
// and they share one Decision on all their rules.
//
// The errors are those of Allow, and with one nothing is counted. Only ErrTooLarge
// comes with Decisions, whose Binding names the Rule.
func AllowAll(ctx context.Context, asks ...Ask) (Decisions, error) {
	ds, err := allowAll(ctx, asks)
	for i, ask := range asks {
		if l := ask.Limiter; l != nil && l.cfg.Observe != nil {
			var d Decision
			if ds != nil {
				d = ds[i]
			}
			l.cfg.Observe(ctx, ask.Key, d, err)
		}
	}
	return ds, err
}

func allowAll(ctx context.Context, asks []Ask) (Decisions, error) {
	c, requestOf, err := requestsFor(asks)
	defer func() {
		for _, r := range c {
			r.recycle()
		}
	}()
	if err != nil {
		return nil, err
	}
	refused := false
	for i, r := range c {
		decided, err := r.limiter.withoutRedis(&r.decision, r.Key, r.N, false)
		if refused = refused || decided; err == nil {
			continue
		}
		var ds Decisions
		if r.decision.refuses {
			ds = make(Decisions, len(asks)) // the others stay zero, so that this one binds
			ds[slices.Index(requestOf, i)] = r.decision
		}
		return ds, fmt.Errorf("ask %d of %d: %w", slices.Index(requestOf, i)+1, len(asks), err)
	}
	if refused {
		for _, r := range c {
			r.guess()
		}
	} else if err := decide(ctx, c); err != nil {
		return nil, err
	}
	return c.decisions(asks, requestOf), nil
}

// requestsFor makes one request for each key of each Counter, and says which is each Ask's.
func requestsFor(asks []Ask) (c call, requestOf []int, err error) {
	if len(asks) > MaxAsks {
		return nil, nil, fmt.Errorf("%w: %d asks are more than %d", aggregator.ErrInvalid, len(asks), MaxAsks)
	}
	c, requestOf = make(call, 0, len(asks)), make([]int, len(asks))
	for i, ask := range asks {
		if ask.Limiter == nil {
			return c, nil, fmt.Errorf("%w: ask %d of %d has no Limiter", aggregator.ErrInvalid, i+1, len(asks))
		}
		j := slices.IndexFunc(c, func(r *request) bool { return r.limiter.desk == ask.Limiter.desk && r.Key == ask.Key })
		switch {
		case j < 0:
			j, c = len(c), append(c, ask.Limiter.newRequest(ask.Key, ask.N))
		case c[j].N != ask.N:
			return c, nil, fmt.Errorf("%w: ask %d of %d is for %d hits on a key and Counter on which another is for %d; count different things on different keys or Counters",
				aggregator.ErrInvalid, i+1, len(asks), ask.N, c[j].N)
		case c[j].limiter != ask.Limiter:
			c[j].limiter = c[j].limiter.and(ask.Limiter)
		}
		requestOf[i] = j
	}
	for _, r := range c {
		r.Rules, r.Joint = r.limiter.rules, len(c) > 1
	}
	return c, requestOf, nil
}

// and returns a Limiter with the rules of two, and the stricter of their ways with an outage.
func (l *Limiter) and(other *Limiter) *Limiter {
	if last := l.lastAnd.Load(); last != nil && last.other == other {
		return last.both
	}
	cfg := l.cfg
	if cfg.OnOutage == Admit || other.cfg.OnOutage == Deny {
		cfg.OnOutage = other.cfg.OnOutage
	}
	if cmp.Or(other.cfg.Timeout, defaultTimeout) > cmp.Or(cfg.Timeout, defaultTimeout) {
		cfg.Timeout = other.cfg.Timeout
	}
	cfg.Rules = slices.Concat(cfg.Rules, other.cfg.Rules)
	both := &Limiter{desk: l.desk, cfg: cfg, rules: window.NewSet(slices.Concat(l.rules.Rules, other.rules.Rules))}
	l.lastAnd.Store(&pairing{other, both})
	return both
}

type pairing struct{ other, both *Limiter }

// guess fills in the decision of a request that another's refusal kept from Redis.
func (r *request) guess() {
	l, d := r.limiter, &r.decision
	if d.refuses {
		return
	}
	s, e := l.desk.buffer.LockKey(r.Key)
	defer s.Unlock()
	now, slot := l.desk.clock.Read()
	tick := l.desk.clock.TickOf(now)
	v := l.rules.Unused(tick)
	if u := usage.Find(l.rules, e); u != nil {
		u.Use(now, slot)
		v = u.Judge(l.rules, tick, r.N, u.Unjudged+u.Undecided)
	}
	v.Allowed, v.Room = true, max(0, v.Room)
	l.fill(d, &v, 0)
}

func (c call) decisions(asks []Ask, requestOf []int) Decisions {
	allowed := !c.refused()
	ds := make(Decisions, len(asks))
	for i, ask := range asks {
		ds[i] = c[requestOf[i]].decision
		ds[i].Allowed, ds[i].owner = allowed, ask.Limiter
	}
	return ds
}
