package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hitring/hitring/limit"
)

// plan is the limit on one key, which every server enforces.
type plan struct {
	key string
	limit.Config
}

// admission is hits that were let through on Redis's word.
type admission struct {
	*hit
	plan     *plan
	from, to time.Time // its call's, on its server's clock
}

// limits is a fleet's limiters, and what they have admitted.
type limits struct {
	*world
	plans      []*plan
	limiters   map[*server][]*limit.Limiter // one for each plan; the world's lock guards the rest
	admissions []admission
}

func (l *limits) start(cfg settings) *server {
	who := l.world.start(cfg)
	var limiters []*limit.Limiter
	for _, p := range l.plans {
		limiter, err := limit.New(who.Counter, p.Config)
		l.must("limit.New", err)
		limiters = append(limiters, limiter)
	}
	l.locked(func() { l.limiters[who] = limiters })
	return who
}

func newLimits(w *world, plans ...*plan) *limits {
	return &limits{world: w, plans: plans, limiters: make(map[*server][]*limit.Limiter)}
}

// limiting is a story of decisions, alone and joint, on keys that are often full.
func limiting(w *world) {
	s := newStory(w, pick(w.rand, 250*time.Millisecond, time.Second, time.Second))
	retention := pick(w.rand, time.Hour, time.Hour, 2*time.Hour, 35*day)
	s.patient = s.chance(2)
	l := newLimits(w, somePlan(s, retention), somePlan(s, retention), somePlan(s, retention))
	maxMemory := pick[int64](w.rand, 64<<20, 64<<20, 64<<20, 1<<10)
	for _, p := range l.plans {
		if p.OnOutage == limit.Admit && maxMemory < 1<<20 {
			p.OnOutage = limit.Share // Admit lets through what it has no memory to count
		}
	}
	s.replace = func(settings) {
		cfg := s.settings(retention)
		cfg.maxMemory = maxMemory
		l.start(cfg)
	}
	for range 2 + w.rand.IntN(2) {
		s.replace(settings{})
	}
	ask := func(keys int) func() {
		return func() {
			who, plans, n := s.someServer(), w.rand.Perm(len(l.plans))[:keys], pick[int64](w.rand, 1, 1, 1, 2, 0)
			actual, after := pick(w.rand, n, n, n, 0, n+1), pick(w.rand, 0, between(w.rand, 0, s.interval))
			if n == 0 && maxMemory < 1<<20 {
				actual = n // a look that finds no memory leaves nothing to adjust
			}
			s.call(func(ctx context.Context) {
				if o := l.ask(ctx, who, n, plans...); o.Allowed() && actual != n {
					time.Sleep(after)
					l.adjust(o, actual)
				}
			})
		}
	}
	s.add(14, ask(1))
	s.maybe(2, 8, ask(2))
	s.maybe(4, 4, ask(3))
	s.maybe(3, 4, func() {
		who, plan, patience := s.someServer(), w.rand.IntN(len(l.plans)), between(w.rand, 0, 4*time.Second)
		s.call(func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			l.wait(ctx, who, 1, plan)
		})
	})
	s.addFaults(maxMemory > 1<<20) // a cancellation that outlives its reservation has no right value
	s.tell(50, 4)
	s.heal()
	l.audit(retention)
}

func somePlan(s *story, retention time.Duration) *plan {
	p := &plan{key: someKey(s.rand)}
	p.OnOutage = pick(s.rand, limit.Share, limit.Admit, limit.Deny)
	p.Timeout = pick(s.rand, 0, 5*time.Second)
	if s.patient && s.chance(2) { // a call whose context and Timeout have both ended picks one at random
		p.Timeout = s.calm.latency / 2
	}
	p.Slack = pick(s.rand, 0, 0, 0, 0.5)
	for range 1 + s.rand.IntN(2) {
		rule := pick(s.rand, limit.Rule{Window: time.Second}, limit.Rule{Window: 3 * time.Second}, limit.Rule{Window: time.Minute},
			limit.Rule{Window: min(retention, day)}, limit.Rule{Per: limit.Hour})
		if retention > 31*day && s.chance(3) {
			rule = limit.Rule{Per: pick(s.rand, limit.Day, limit.Month), In: pick(s.rand, time.UTC, time.FixedZone("Kathmandu", 345*60))}
		}
		rule.Max = 2 + s.rand.Int64N(10)
		p.Rules = append(p.Rules, rule)
	}
	return p
}

// outcome is one call's.
type outcome struct {
	limit.Decisions
	asks []limit.Ask
	hits []*hit
}

// ask makes one call for n hits on the keys of some plans. Its Decisions are nil after an error.
func (l *limits) ask(ctx context.Context, who *server, n int64, plans ...int) outcome {
	return l.decide(who, n, plans, func(asks []limit.Ask) (limit.Decisions, error) {
		if len(asks) > 1 {
			return limit.AllowAll(ctx, asks...)
		}
		d, err := asks[0].Limiter.Allow(ctx, asks[0].Key, n)
		return limit.Decisions{d}, err
	})
}

// wait is ask by Limiter.Wait.
func (l *limits) wait(ctx context.Context, who *server, n int64, plan int) outcome {
	return l.decide(who, n, []int{plan}, func(asks []limit.Ask) (limit.Decisions, error) {
		d, err := asks[0].Limiter.Wait(ctx, asks[0].Key, n)
		return limit.Decisions{d}, err
	})
}

func (l *limits) decide(who *server, n int64, plans []int, call func([]limit.Ask) (limit.Decisions, error)) (o outcome) {
	l.locked(func() {
		for _, i := range plans {
			o.asks = append(o.asks, limit.Ask{Limiter: l.limiters[who][i], Key: l.plans[i].key, N: n})
			o.hits = append(o.hits, l.ledger.enter(who, l.plans[i].key, n))
		}
	})
	what := fmt.Sprintf("%s: %d for plans %v", who, n, plans)
	l.logf("%s?", what)
	began, from := time.Now(), who.Now()
	known := who.node().Buffer().ClockKnown()
	var err error
	if o.Decisions, err = call(o.asks); !l.excused(what, err) {
		o.Decisions = nil
	}
	to := who.Now()
	if !known {
		from = began.Add(-time.Second)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for i, h := range o.hits {
		h.madeAt, h.taken, h.first, h.last = time.Now(), l.ledger.tick(), began.Unix()-worstClock, time.Now().Unix()+worstClock
		if h.most *= 3; !o.Allowed() { // a call may reserve again before its last cancellation has arrived
			h.n, h.least = 0, 0
		}
		if o.Decisions == nil {
			continue
		}
		d, p := o.Decisions[i], l.plans[plans[i]]
		l.logf("%s: %s allowed %t, degraded %t, %d remain", what, p.key, d.Allowed, d.Degraded, d.Remaining)
		// A decision can wait for the first contact and a trip in flight, and each can need its script sent.
		if d.Degraded && !who.sawFailure && who.state != crashed && 6*l.slowest < cmp.Or(p.Timeout, time.Second) {
			l.failf("%s: degraded, though Redis answers all within %v", what, l.slowest)
		}
		// Servers see each other only while their clocks are within two seconds.
		if d.Allowed && !d.Degraded && time.Until(to).Abs() < time.Second {
			l.admissions = append(l.admissions, admission{h, p, from, to})
		}
	}
	return o
}

func (l *limits) adjust(o outcome, actual int64) {
	for i, h := range o.hits {
		l.locked(func() { h.least, h.most = min(h.least, actual), max(h.most, actual) })
		l.logf("%s: Adjust(%s, %d)", h.server, h.key, actual)
		if l.excused("Adjust", o.asks[i].Limiter.Adjust(o.Decisions[i], actual)) {
			l.locked(func() { h.n = actual })
		}
	}
}

// audit checks that Redis holds just what was admitted, and that no rule was exceeded.
func (l *limits) audit(retention time.Duration) {
	var keys []string
	for _, p := range l.plans {
		keys = append(keys, p.key)
	}
	l.auditRedis(keys, retention, l.auditStats(retention))
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.plans {
		// Nothing is promised of hits that Redis has forgotten.
		admissions := slices.DeleteFunc(slices.Clone(l.admissions), func(a admission) bool { return a.plan != p || a.begun < l.ledger.forgotAt })
		smallest := slices.MinFunc(p.Rules, func(a, b limit.Rule) int { return int(a.Max - b.Max) })
		for _, rule := range p.Rules {
			if sum, from := fullest(rule, admissions); sum > rule.Max+int64(p.Slack*float64(smallest.Max)) {
				l.failf("%s had %d hits under %+v with Slack %v, from %v", p.key, sum, rule, p.Slack, from.Sub(l.began))
			}
		}
	}
}

// fullest returns the most hits that were surely in one of a rule's windows.
func fullest(rule limit.Rule, admissions []admission) (most int64, from time.Time) {
	for _, first := range admissions {
		end := first.from.Add(rule.Window - rule.Window/60)
		if rule.Per != 0 {
			end = periodEnd(rule, first.from)
		}
		var sum int64
		for _, a := range admissions {
			if !a.from.Before(first.from) && a.to.Before(end) {
				sum += a.least
			}
		}
		if sum > most {
			most, from = sum, first.from
		}
	}
	return most, from
}

func periodEnd(rule limit.Rule, t time.Time) time.Time {
	if rule.Per == limit.Hour {
		return t.Truncate(time.Hour).Add(time.Hour)
	}
	year, month, date := t.In(rule.In).Date()
	if rule.Per == limit.Day {
		return time.Date(year, month, date+1, 0, 0, 0, 0, rule.In)
	}
	return time.Date(year, month+1, 1, 0, 0, 0, 0, rule.In)
}
