package limit_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"sort"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

// admission is one line of a plain list that does a limiter's job. Its time is in
// ticks, sixtieths of a second.
type admission struct {
	tick, n  int64
	server   *server
	decision limit.Decision
}

type list []admission

const quarterTicks = 15 * 60 * 60

func (l list) room(r limit.Rule, tick int64) int64 {
	room, now := r.Max, stepOf(r, tick)
	for _, a := range l {
		if now-stepOf(r, a.tick) < max(1, 60*int64(r.Window/time.Second)/stepTicks(r)) {
			room -= a.n
		}
	}
	return room
}

// stepTicks takes a window of over an hour to be on a counter that keeps only an hour of seconds.
func stepTicks(r limit.Rule) int64 {
	switch {
	case r.Window < time.Minute:
		return 1
	case r.Window <= time.Hour:
		return 60
	case r.Window <= 48*time.Hour:
		return 60 * 60
	}
	return quarterTicks
}

// stepOf numbers a rule's steps, or its periods.
func stepOf(r limit.Rule, tick int64) int64 {
	t := epoch.Add(time.Duration(tick/60) * time.Second).In(cmp.Or(r.In, time.UTC))
	_, offset := t.Zone()
	switch wall := t.Unix() + int64(offset); r.Per {
	case limit.Hour:
		return wall / 3600
	case limit.Day:
		return wall / 86400
	case limit.Week:
		return (wall/86400 + 3) / 7 // 1970 began on a Thursday
	case limit.Month:
		return int64(12*t.Year() + int(t.Month()))
	}
	return tick / stepTicks(r)
}

func (l list) leastRoom(rules []limit.Rule, tick int64) int64 {
	least := rules[0].Max
	for _, r := range rules {
		least = min(least, l.room(r, tick))
	}
	return least
}

// passesAt returns the first tick, from the given one on, with room for n hits.
func (l list) passesAt(rules []limit.Rule, tick, n int64) int64 {
	return tick + int64(sort.Search(1<<30, func(later int) bool { return l.leastRoom(rules, tick+int64(later)) >= max(n, 1) }))
}

func randomRules(rng *rand.Rand) (rules []limit.Rule) {
	for range 1 + rng.IntN(3) {
		longest := []int{3, 130, 130, 1500}[rng.IntN(4)]
		rules = append(rules, limit.Rule{Max: 4 + rng.Int64N(30), Window: time.Duration(1+rng.IntN(longest)) * time.Second})
	}
	return rules
}

func longRules(t *testing.T, rng *rand.Rand) (rules []limit.Rule) {
	const day = 24 * time.Hour
	all := []limit.Rule{
		{Window: 10 * time.Second}, {Window: 20 * time.Minute}, {Window: time.Hour}, {Window: 5 * time.Hour}, {Window: 2 * day}, {Window: 9 * day},
		{Per: limit.Hour, In: zone(t, "Asia/Kathmandu")}, {Per: limit.Day, In: zone(t, "Australia/Lord_Howe")},
		{Per: limit.Week, In: zone(t, "America/Havana")}, {Per: limit.Month},
	}
	for _, i := range rng.Perm(len(all))[:1+rng.IntN(3)] {
		all[i].Max = 8 + rng.Int64N(40)
		rules = append(rules, all[i])
	}
	return rules
}

func tickOf(t time.Time) int64 { return (t.Unix()-epoch.Unix())*60 + int64(t.Nanosecond())*60/1e9 }

func (f *fleet) tick() int64 { return tickOf(f.now()) }

func TestExactDecisionsMatchAPlainList(t *testing.T) {
	for seed := range uint64(18) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			rules, counting, pauses := randomRules(rng), aggregator.Config{}, []time.Duration{15 * time.Second}
			if seed%3 == 2 {
				rules, counting.Retention = longRules(t, rng), 32*24*time.Hour
				pauses = append(pauses, 10*time.Minute, 3*time.Hour, 60*time.Hour)
			}
			f := newFleet(t, 0, limit.Config{})
			for range 3 {
				f.add(counting, limit.Config{Rules: rules})
			}
			f.introduce()
			var admitted list
			resetQuarter := int64(-1)
			for step := range 200 {
				s, n := f.servers[rng.IntN(3)], rng.Int64N(5)
				switch action := rng.IntN(40); {
				case action < 12:
					f.advance(time.Duration(rng.Int64N(int64(pauses[rng.IntN(len(pauses))]))))
				case action < 15 && len(admitted) > 0:
					a := &admitted[max(0, len(admitted)-1-rng.IntN(5))]
					if a.tick/quarterTicks == resetQuarter && f.tick()-a.tick >= 4*quarterTicks {
						break // Redis no longer knows which came first, and keeps the hits
					}
					if back := min(n, a.n); action == 12 {
						require.NoError(t, a.server.Refund(a.decision, back))
						a.n -= back
					} else {
						require.NoError(t, a.server.Adjust(a.decision, 2*n))
						a.n = 2 * n
					}
					f.flush()
					f.advance(time.Second) // outlasts the others' cached refusals
				case action == 15:
					require.NoError(t, s.counter.Reset(t.Context(), key))
					admitted, resetQuarter = nil, f.tick()/quarterTicks
					f.advance(time.Second)
				}

				now, d := f.tick(), s.allow(n)
				passesAt := admitted.passesAt(rules, now, n)
				require.Equal(t, passesAt == now, d.Allowed, "step %d", step)
				if d.Allowed {
					admitted = append(admitted, admission{now, n, s, d})
					require.Equal(t, admitted.leastRoom(rules, now), d.Remaining, "step %d", step)
					continue
				}
				// A refusal from memory may lack the last second's hits on other servers.
				require.LessOrEqual(t, tickOf(d.ResetAt), passesAt, "step %d", step)
				require.Equal(t, d.ResetAt.Sub(f.now()), d.RetryAfter, "step %d", step)
				f.advance(time.Second)
				if d, now = s.allow(0), f.tick(); !d.Allowed {
					require.Equal(t, admitted.passesAt(rules, now, 0), tickOf(d.ResetAt), "step %d", step)
				}
			}
			require.Equal(t, -admitted.room(limit.Rule{Window: time.Minute}, f.tick()), f.stored())
		})
	}
}

func TestSlackStaysWithinItsBoundOfAPlainList(t *testing.T) {
	const slack = 0.5
	var overshoots int
	for seed := range uint64(6) {
		rng := rand.New(rand.NewPCG(seed, 1))
		rules := randomRules(rng)
		for i := range rules {
			rules[i].Max += 20
		}
		f := newFleet(t, 3, limit.Config{Rules: rules, Slack: slack})
		f.warm()
		var admitted list
		for step := range 400 {
			if rng.IntN(10) == 0 {
				f.advance(time.Duration(rng.Int64N(int64(8 * time.Second))))
			}
			now, n := f.tick(), 1+rng.Int64N(3)
			if !f.servers[rng.IntN(3)].allow(n).Allowed {
				require.Less(t, admitted.leastRoom(rules, now), n, "seed %d, step %d: refused with room", seed, step)
				continue
			}
			admitted = append(admitted, admission{tick: now, n: n})
			for _, r := range rules {
				require.LessOrEqual(t, float64(-admitted.room(r, now)), slack*float64(r.Max), "seed %d, step %d", seed, step)
			}
			if admitted.leastRoom(rules, now) < 0 {
				overshoots++
			}
		}
		require.Equal(t, -admitted.room(limit.Rule{Window: time.Minute}, f.tick()), f.stored(), "seed %d", seed)
	}
	require.Positive(t, overshoots, "no run used the slack")
}
