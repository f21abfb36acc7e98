package window

import (
	"slices"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/store"
)

const (
	// A short rule of up to this many slots reads the ticks of them all. A longer
	// one reads those of its oldest slot, and of another only to time a refusal.
	fewSlots = 2

	// recentSlots are read from the base level, so that ResetAt is exact in them.
	recentSlots = 2*level.BucketSlots + 10
)

// Plan is the spans that a shape reads in one slot. It never changes.
type Plan struct {
	Layout     *level.Layout
	Now, Last  int64        // slots
	Spans      []level.Span // the fine level's first, and then the others, oldest first
	FloorLevel level.Level  // from which now is read
}

// Detail asks for some base slots to be read from a level no coarser than its own.
type Detail struct {
	level      level.Level
	first, end int64
}

// Plan covers every rule's window, as of the slot now, up to the slot last.
func (s *Set) Plan(y *level.Layout, now, last int64, details []Detail) *Plan {
	if len(details) > 0 {
		return s.newPlan(y, now, last, details)
	}
	p := s.lastPlan.Load()
	if p == nil || p.Layout != y || p.Now != now || p.Last != last {
		p = s.newPlan(y, now, last, nil)
		s.lastPlan.Store(p)
	}
	return p
}

func (s *Set) newPlan(y *level.Layout, now, last int64, details []Detail) *Plan {
	edges, ticked := []int64{last + 1}, []int64{}
	for i := range s.Rules {
		r := &s.Rules[i]
		first := clock.SlotOfTick(r.First(now * clock.Ticks))
		edges = append(edges, first)
		if r.short() {
			// In the course of this slot, the window's edge passes through those up to cut.
			cut := clock.SlotOfTick(r.First(clock.LastTick(now)) - 1)
			for slot := first; slot <= now && (slot <= cut || now-first <= fewSlots); slot++ {
				ticked = append(ticked, slot)
			}
		}
	}
	oldest := slices.Min(edges)
	for _, d := range details {
		if d.level == level.Fine {
			ticked = append(ticked, d.first)
		} else if d.first >= oldest {
			edges = append(edges, d.first, min(d.end, last+1))
		}
	}
	cover := level.Cover{Layout: y, Now: now}
	slices.Sort(ticked)
	for _, slot := range slices.Compact(ticked) {
		cover.Spans = append(cover.Spans, level.Span{Level: level.Fine, First: slot * clock.Ticks, Last: clock.LastTick(slot)})
	}
	slices.Sort(edges)
	for i, end := range edges[1:] {
		first, coarsest := edges[i], level.Day
		for _, d := range details {
			if d.level != level.Fine && d.first <= first && end <= d.end {
				coarsest = min(coarsest, d.level)
			}
		}
		switch {
		case !s.sliding && end > last:
			cover.AddOpen(first, end)
		case now-first < recentSlots:
			cover.Add(first, end, level.Base)
		case end > last:
			// A slot that has yet to end would put the newest hits in the future.
			current := now
			if y.Has(level.Minute) {
				current = max(first, y.SlotOf(level.Minute, now)*y.Width(level.Minute))
			}
			cover.Add(first, current, coarsest)
			cover.Add(current, end, level.Base)
		default:
			cover.Add(first, end, coarsest)
		}
	}
	p := &Plan{Layout: y, Now: now, Last: last, Spans: cover.Spans}
	p.FloorLevel = p.levelAt(now)
	return p
}

// levelAt returns the level from which a base slot is read.
func (p *Plan) levelAt(slot int64) level.Level {
	for _, s := range p.Spans {
		if s.Level != level.Fine && s.First <= p.Layout.SlotOf(s.Level, slot) && p.Layout.SlotOf(s.Level, slot) <= s.Last {
			return s.Level
		}
	}
	return level.Base
}

// HoldsNow reports whether a bucket is the one from which the current slot is read.
func (p *Plan) HoldsNow(b store.Bucket) bool {
	return b.Level == p.FloorLevel && b.Index == level.BucketOf(p.Layout.SlotOf(b.Level, p.Now))
}

// Vague returns what else to read, if a refusal waits for hits whose slot is wider
// than its rule's step. They may leave sooner, or have left.
func (p *Plan) Vague(s *Set, v *Verdict) (d Detail, ok bool) {
	r, slot := &s.Rules[v.Rule], clock.SlotOfTick(v.Oldest)
	if v.Allowed || r.periods != nil || slot > p.Now {
		return d, false
	}
	if r.short() {
		ticks := level.Span{Level: level.Fine, First: slot * clock.Ticks, Last: clock.LastTick(slot)}
		return Detail{level.Fine, slot, slot + 1}, !slices.Contains(p.Spans, ticks)
	}
	l := p.levelAt(slot)
	first := p.Layout.SlotOf(l, slot) * p.Layout.Width(l)
	return Detail{r.level, first, first + p.Layout.Width(l)}, l > r.level
}
