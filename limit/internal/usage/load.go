package usage

import (
	"cmp"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/limit/internal/window"
	"github.com/hitring/hitring/store"
)

// Scratch is room that one Load after another can use.
type Scratch []slotTicks

// slotTicks is one base slot as the fine level has it.
type slotTicks struct {
	slot   int64
	counts store.Counts
}

// Load replaces the usage's hits with what a lookup of the plan has read just now,
// while so many servers shared the slack.
func (u *Usage) Load(p *window.Plan, from *lookup.Lookup, key int, now, servers int64, scratch *Scratch) error {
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
		case span.Level == level.Base && len(ticked) == 0:
			u.hits.AppendAll(clock.LastTick(span.First), clock.Ticks, counts)
			return
		}
		width := p.Layout.Width(span.Level)
		for i, n := range counts {
			if n <= 0 {
				continue
			}
			first := (span.First + int64(i)) * width
			slot := min(first+width-1, max(first, p.Now))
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
	f, err := from.Floor(key, p.FloorLevel, p.Layout.SlotOf(p.FloorLevel, p.Now))
	u.read, u.Floor = p, Floor{p.FloorLevel, p.Layout.SlotOf(p.FloorLevel, p.Now), f}
	u.unconfirmed, u.offline = from.Unconfirmed(key), nil
	u.readAt, u.usedAt, u.servers = now, now, servers
	u.Account()
	if err = cmp.Or(visitErr, err); err != nil {
		u.read = nil
	}
	return err
}

// appendTicks puts as many of a slot's hits at their ticks as the fine level knows
// of, and returns the rest. The base level has the last word on how many there
// are, and where the two differ the hits count for longer.
func (u *Usage) appendTicks(t *slotTicks, hits int64) (rest int64) {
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

// Vague returns what else to read, if the last read was too coarse to time a refusal.
func (u *Usage) Vague(rules *window.Set, v *window.Verdict) (window.Detail, bool) {
	return u.read.Vague(rules, v)
}
