package limit

import (
	"cmp"
	"slices"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/store"
)

const (
	// A short rule of up to this many slots reads the ticks of them all. A longer
	// one reads those of its oldest slot, and of another only to time a refusal.
	fewSlots = 2

	// recentSlots are read from the base level, so that ResetAt is exact in them.
	recentSlots = 2*level.BucketSlots + 10
)

// readPlan is the spans that a shape reads in one slot. It never changes.
type readPlan struct {
	layout     *level.Layout
	now, last  int64        // slots
	spans      []level.Span // the fine level's first, and then the others, oldest first
	floorLevel level.Level  // from which now is read
}

// detail asks for some base slots to be read from a level no coarser than its own.
type detail struct {
	level      level.Level
	first, end int64
}

// plan covers every rule's window, as of the slot now, up to the slot last.
func (l *Limiter) plan(y *level.Layout, now, last int64, details []detail) *readPlan {
	edges, ticked := []int64{last + 1}, []int64{}
	for i := range l.rules {
		r := &l.rules[i]
		first := clock.SlotOfTick(r.first(now * clock.Ticks))
		edges = append(edges, first)
		if r.short() {
			// In the course of this slot, the window's edge passes through those up to cut.
			cut := clock.SlotOfTick(r.first(clock.LastTick(now)) - 1)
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
		case !l.sliding && end > last:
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
	p := &readPlan{layout: y, now: now, last: last, spans: cover.Spans}
	p.floorLevel = p.levelAt(now)
	return p
}

// levelAt returns the level from which a base slot is read.
func (p *readPlan) levelAt(slot int64) level.Level {
	for _, s := range p.spans {
		if s.Level != level.Fine && s.First <= p.layout.SlotOf(s.Level, slot) && p.layout.SlotOf(s.Level, slot) <= s.Last {
			return s.Level
		}
	}
	return level.Base
}

// holdsNow reports whether a bucket is the one from which the current slot is read.
func (p *readPlan) holdsNow(b store.Bucket) bool {
	return b.Level == p.floorLevel && b.Index == level.BucketOf(p.layout.SlotOf(b.Level, p.now))
}

// vague returns what else to read, if a refusal waits for hits whose slot is wider
// than its rule's step. They may leave sooner, or have left.
func (p *readPlan) vague(v *verdict) (d detail, ok bool) {
	slot := clock.SlotOfTick(v.oldest)
	if v.allowed || v.rule.calendar != nil || slot > p.now {
		return d, false
	}
	if v.rule.short() {
		ticks := level.Span{Level: level.Fine, First: slot * clock.Ticks, Last: clock.LastTick(slot)}
		return detail{level.Fine, slot, slot + 1}, !slices.Contains(p.spans, ticks)
	}
	l := p.levelAt(slot)
	first := p.layout.SlotOf(l, slot) * p.layout.Width(l)
	return detail{v.rule.window.Level, first, first + p.layout.Width(l)}, l > v.rule.window.Level
}

// slotTicks is one base slot as the fine level has it.
type slotTicks struct {
	slot   int64
	counts store.Counts
}

// load replaces the usage's hits with what a lookup of the plan has read.
func (u *usage) load(p *readPlan, from *lookup.Lookup, key int, scratch *[]slotTicks) error {
	u.hits.Clear()
	ticked := (*scratch)[:0]
	visitErr := from.Visit(key, func(span level.Span, counts []int64) {
		switch {
		case counts == nil:
			return
		case span.Level == level.Fine:
			ticked = append(ticked, slotTicks{clock.SlotOfTick(span.First), store.Counts(counts)})
			*scratch = ticked
			return
		}
		width := p.layout.Width(span.Level)
		for i, n := range counts {
			if n <= 0 {
				continue
			}
			first := (span.First + int64(i)) * width
			slot := min(first+width-1, max(first, p.now))
			for len(ticked) > 0 && ticked[0].slot < slot {
				ticked = ticked[1:]
			}
			if len(ticked) > 0 && ticked[0].slot == slot && width == 1 {
				n = u.appendTicks(&ticked[0], n)
			}
			if n > 0 {
				u.hits.Append(clock.LastTick(slot), n)
			}
		}
	})
	f, err := from.Floor(key, p.floorLevel, p.layout.SlotOf(p.floorLevel, p.now))
	u.read, u.floor = p, floor{p.floorLevel, p.layout.SlotOf(p.floorLevel, p.now), f}
	u.unconfirmed, u.offline = from.Unconfirmed(key), nil
	u.Account()
	return cmp.Or(visitErr, err)
}

// appendTicks puts as many of a slot's hits at their ticks as the fine level knows
// of, and returns the rest. The base level has the last word on how many there
// are, and where the two differ the hits count for longer.
func (u *usage) appendTicks(t *slotTicks, hits int64) (rest int64) {
	excess := lookup.Sum(t.counts[:]) - hits
	rest = max(0, -excess)
	for i, n := range t.counts {
		if n <= 0 {
			continue
		}
		if excess -= n; excess < 0 {
			u.hits.Append(t.slot*clock.Ticks+int64(i), min(n, -excess))
		}
	}
	return rest
}
