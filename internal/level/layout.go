package level

import (
	"iter"
	"slices"
	"time"

	"github.com/hitring/hitring/internal/clock"
)

// Layout is what all servers of a counter agree on: its Resolution, and what the
// most demanding of them needs kept. A Layout never changes once it is in use.
// Its times are Unix seconds. The zero value is a counter that does not exist.
type Layout struct {
	Resolution int64
	Base       Need  // of the base level
	All        Need  // of the whole counter; never shorter than Base
	RulesUntil int64 // until when a limiter's long rule wants the minute level
	Gaps       []Gap
}

// Need is a retention, which holds until the last hit written under it has aged out.
type Need struct {
	Keep, Until int64
}

// Gap is a time in which some server did not write the levels coarser than Level,
// because they were new. Level is read instead, and is kept for all of Retention.
type Gap struct {
	Level    Level
	From, To int64
}

// For returns the layout that a lone server with these settings would have.
func For(resolution, retention time.Duration) *Layout {
	y := &Layout{Resolution: int64(resolution / time.Second), All: Need{Keep: int64(retention / time.Second)}}
	y.Base = y.All
	if y.All.Keep > MaxBaseSlots*y.Resolution {
		y.Base.Keep = shortBaseSlots * y.Resolution
	}
	return y
}

// Retention returns how long the counter's hits are kept.
func (y *Layout) Retention() time.Duration { return time.Duration(y.All.Keep) * time.Second }

// Tier returns which levels are written.
func (y *Layout) Tier() Tier {
	switch {
	case y.All.Keep > minuteKeep:
		return withDays
	case y.Resolution < Minute.Seconds() && (y.All.Keep > hour || y.RulesUntil != 0):
		return withMinutes
	}
	return baseOnly
}

// Has reports whether every hit is written to a level.
func (y *Layout) Has(l Level) bool {
	switch l {
	case Base:
		return true
	case Minute:
		return y.Resolution < l.Seconds() && y.Tier() >= withMinutes
	case Quarter, Day:
		return y.Resolution < l.Seconds() && y.Tier() >= withDays
	default:
		return false
	}
}

// Levels yields the levels that it has, finest first.
func (y *Layout) Levels() iter.Seq[Level] {
	return func(yield func(Level) bool) {
		for l := Base; l <= Day; l++ {
			if y.Has(l) && !yield(l) {
				return
			}
		}
	}
}

// Finer returns the next level below a coarse one.
func (y *Layout) Finer(l Level) Level {
	l--
	for !y.Has(l) {
		l--
	}
	return l
}

// Width returns how many base slots make one slot of any level but Fine.
func (y *Layout) Width(l Level) int64 {
	if l == Base {
		return 1
	}
	return l.Seconds() / y.Resolution
}

// SlotOf returns the slot of a level that holds a base slot.
func (y *Layout) SlotOf(l Level, slot int64) int64 {
	if l == Base {
		return slot
	}
	return clock.FloorDiv(slot, y.Width(l))
}

// keep returns for how many seconds a level is kept, outside any gap.
func (y *Layout) keep(l Level) int64 {
	switch l {
	case Base:
		return y.Base.Keep
	case Minute:
		return min(y.All.Keep, minuteKeep)
	default:
		return y.All.Keep
	}
}

// Primary returns the finest level that is kept for all of Retention. Stats
// follows each hit there, and so counts it once.
func (y *Layout) Primary() Level {
	for l := range y.Levels() {
		if y.keep(l) == y.All.Keep {
			return l
		}
	}
	return Base
}

// Oldest returns the first slot that is inside Retention.
func (y *Layout) Oldest(now int64) int64 { return now - y.All.Keep/y.Resolution + 1 }

// Holds reports whether a level keeps a base slot that is inside Retention.
func (y *Layout) Holds(l Level, slot, now int64) bool {
	return y.keeps(l, slot, now) || y.standsIn(l, slot, slot+1)
}

// keeps is Holds without the gaps, and so is true of every later slot too.
func (y *Layout) keeps(l Level, slot, now int64) bool {
	return y.SlotOf(l, slot) >= y.SlotOf(l, now-y.keep(l)/y.Resolution)
}

// standsIn reports whether l is read for coarser levels in any of the slots up to end.
func (y *Layout) standsIn(l Level, first, end int64) bool {
	return slices.ContainsFunc(y.Gaps, func(g Gap) bool { return g.Level == l && y.overlaps(g, first, end) })
}

func (y *Layout) overlaps(g Gap, first, end int64) bool {
	return g.From < end*y.Resolution && first*y.Resolution < g.To
}

// Complete reports whether every server wrote a level in all the slots up to end.
func (y *Layout) Complete(l Level, first, end int64) bool {
	return !slices.ContainsFunc(y.Gaps, func(g Gap) bool { return g.Level < l && y.overlaps(g, first, end) })
}

// Expiry returns the first base slot in which no window reaches a bucket.
func (y *Layout) Expiry(l Level, bucket int64) int64 {
	size := BucketSlots * y.Width(l)
	keep := y.keep(l)
	if y.standsIn(l, bucket*size, (bucket+1)*size) {
		keep = y.All.Keep
	} else if keep < y.All.Keep {
		keep += y.Resolution // Holds reaches one slot further than a window
	}
	return (bucket+1)*size + keep/y.Resolution - 1
}

// Stored returns, for each level, the spans in which it may hold hits up to the
// slot last. Their order is the order of Levels.
func (y *Layout) Stored(now, last int64) (spans []Span) {
	for l := range y.Levels() {
		first := y.SlotOf(l, now-y.keep(l)/y.Resolution)
		for _, g := range y.Gaps {
			from, end := y.SlotOf(l, g.From/y.Resolution), min(first, y.SlotOf(l, g.To/y.Resolution))
			if from = max(from, y.SlotOf(l, y.Oldest(now))); g.Level == l && from < end {
				spans = append(spans, Span{l, from, end - 1})
			}
		}
		spans = append(spans, Span{l, first, y.SlotOf(l, last)})
	}
	return spans
}

// Prolonged yields the buckets that may exist under a former layout, and that
// this one needs for longer.
func (y *Layout) Prolonged(former *Layout, now int64) iter.Seq2[Level, int64] {
	return func(yield func(Level, int64) bool) {
		for _, s := range former.Stored(now, now) {
			for bucket := BucketOf(s.First) - 1; bucket <= BucketOf(s.Last); bucket++ {
				if y.Has(s.Level) && y.Expiry(s.Level, bucket) > former.Expiry(s.Level, bucket) && !yield(s.Level, bucket) {
					return
				}
			}
		}
	}
}
