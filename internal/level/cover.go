package level

import (
	"fmt"
	"time"

	"github.com/hitring/hitring/internal/clock"
)

// shortRange is the most slots that are read as they are. Coarser slots, with
// the two ragged ends beside them, would take no fewer buckets.
const shortRange = 2*BucketSlots + 10

// Window is a sliding window: so many slots of a level, the current one included.
type Window struct {
	Level Level
	Steps int64
	Width int64 // of a step, in base slots
}

// First returns the first base slot of the window that ends in the slot now.
func (w Window) First(now int64) int64 {
	if w.Width == 1 {
		return now - w.Steps + 1 // spares the usual window a division
	}
	return (clock.FloorDiv(now, w.Width) - w.Steps + 1) * w.Width
}

// Window returns how a window slides: in steps of the finest level that reaches
// back that far. The error names the step that would work.
func (y *Layout) Window(length time.Duration) (Window, error) {
	l := Base
	if length > time.Duration(y.Base.Keep)*time.Second {
		if length > y.Retention() {
			return Window{}, fmt.Errorf("%v is longer than the Retention, %v", length, y.Retention())
		}
		for !y.Has(l) || length > time.Duration(y.keep(l))*time.Second {
			l++
		}
	}
	step := y.Step(l)
	switch steps := length / step; {
	case steps >= 1 && steps*step == length:
		return Window{Level: l, Steps: int64(steps), Width: y.Width(l)}, nil
	case l == Base:
		return Window{}, fmt.Errorf("%v is not a positive multiple of the Resolution, %v", length, step)
	}
	return Window{}, fmt.Errorf("%v is not a multiple of %v, the step in which a window of that length slides", length, step)
}

// Step returns the width of a level's slots.
func (y *Layout) Step(l Level) time.Duration {
	return time.Duration(y.Width(l)*y.Resolution) * time.Second
}

// Finest returns the finest level that still holds a slot inside Retention. A
// range can begin or end there only on an edge of that level.
func (y *Layout) Finest(slot, now int64) Level {
	for l := range y.Levels() {
		if y.Holds(l, slot, now) {
			return l
		}
	}
	return y.Primary()
}

// Cover splits ranges of base slots into disjoint spans that take few buckets,
// oldest first. Each end of a range must be an edge of the Finest level there.
type Cover struct {
	Layout *Layout
	Now    int64
	Spans  []Span
}

// Add covers the slots from first up to end, with no level above coarsest.
func (c *Cover) Add(first, end int64, coarsest Level) { c.add(first, end, coarsest, false) }

// AddOpen is Add for a range that ends in the future, and whose last slot may
// therefore reach past its end.
func (c *Cover) AddOpen(first, end int64) { c.add(first, end, Day, true) }

func (c *Cover) add(first, end int64, l Level, open bool) {
	y := c.Layout
	for !y.Has(l) {
		l--
	}
	if first >= end {
		return
	}
	if l == Base {
		c.emit(Span{Base, first, end - 1})
		return
	}
	finer, width := y.Finer(l), y.Width(l)
	from, to := ceilDiv(first, width), clock.FloorDiv(end, width)
	if open {
		to = ceilDiv(end, width)
	}
	ragged := from*width > first || to*width < end
	if from >= to || (ragged && end-first <= shortRange*y.Width(finer) && y.keeps(finer, first, c.Now)) {
		c.add(first, end, finer, open)
		return
	}
	c.add(first, from*width, finer, false)
	for from < to {
		gapFrom, gapTo := y.nextGap(l, from, to)
		c.emit(Span{l, from, gapFrom - 1})
		c.add(gapFrom*width, min(gapTo*width, end), finer, open && gapTo == to)
		from = gapTo
	}
	c.add(to*width, end, finer, false)
}

// nextGap returns the first run of a level's slots, from first up to end, that
// are not complete. If there is none, both results are end.
func (y *Layout) nextGap(l Level, first, end int64) (from, to int64) {
	from, to = end, end
	for _, g := range y.Gaps {
		gapFrom, gapTo := max(first, clock.FloorDiv(g.From, l.Seconds())), min(end, ceilDiv(g.To, l.Seconds()))
		if g.Level < l && gapFrom < gapTo && gapFrom < from {
			from, to = gapFrom, gapTo
		}
	}
	return from, to
}

func (c *Cover) emit(s Span) {
	switch last := len(c.Spans) - 1; {
	case s.First > s.Last:
	case last >= 0 && c.Spans[last].Level == s.Level && c.Spans[last].Last+1 == s.First:
		c.Spans[last].Last = s.Last
	default:
		c.Spans = append(c.Spans, s)
	}
}
