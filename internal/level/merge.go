package level

import (
	"cmp"
	"slices"

	"github.com/hitring/hitring/internal/clock"
)

const (
	// gapMargin is how many seconds a gap reaches past the last hit that a server
	// may have left out. It covers clocks that differ and news on its way.
	gapMargin = 60

	// maxGaps bounds the registry. Beyond it the oldest gap is forgotten.
	maxGaps = 32
)

// Declared returns a lone server's layout as a claim on the fleet's, made now.
// A longRule is the longest window of its limiters, if that gains from minutes.
func (y *Layout) Declared(longRule, now int64) *Layout {
	// Rounding the end up lets the registry stand unchanged between heartbeats.
	until := func(keep int64) int64 {
		grain := max(keep/16, y.Resolution, gapMargin)
		return (clock.FloorDiv(now+keep, grain) + 2) * grain
	}
	d := &Layout{Resolution: y.Resolution, Base: Need{y.Base.Keep, until(y.Base.Keep)}, All: Need{y.All.Keep, until(y.All.Keep)}}
	if longRule > 0 {
		d.RulesUntil = until(longRule)
	}
	return d
}

// Merge returns the layout that serves this one and the others, without whatever
// of theirs has lapsed. The order of the others makes no difference.
func (y *Layout) Merge(now int64, others ...*Layout) *Layout {
	m := *y
	m.Gaps = slices.Clone(y.Gaps)
	for _, o := range others {
		m.Base, m.All = m.Base.merge(o.Base, now), m.All.merge(o.All, now).merge(o.Base, now)
		if o.RulesUntil >= now {
			m.RulesUntil = max(m.RulesUntil, o.RulesUntil)
		}
		m.Gaps = append(m.Gaps, o.Gaps...)
	}
	m.tidyGaps(now)
	return &m
}

func (n Need) merge(o Need, now int64) Need {
	if o.Until >= now && cmp.Or(cmp.Compare(o.Keep, n.Keep), cmp.Compare(o.Until, n.Until)) > 0 {
		return o
	}
	return n
}

// tidyGaps joins the gaps that touch, and drops those that have left Retention.
func (y *Layout) tidyGaps(now int64) {
	slices.SortFunc(y.Gaps, func(a, b Gap) int { return cmp.Or(cmp.Compare(a.Level, b.Level), cmp.Compare(a.From, b.From)) })
	var tidy []Gap
	for _, g := range y.Gaps {
		switch last := len(tidy) - 1; {
		case g.To < now-y.All.Keep || y.Tier() == baseOnly:
		case last >= 0 && tidy[last].Level == g.Level && g.From <= tidy[last].To:
			tidy[last].To = max(tidy[last].To, g.To)
		default:
			tidy = append(tidy, g)
		}
	}
	y.Gaps = tidy[max(0, len(tidy)-maxGaps):]
}

// Succeeding returns the layout with a gap for all that a former one, of a lower
// tier, has stored.
func (y *Layout) Succeeding(former *Layout, now int64) *Layout {
	l := Base
	if former.Has(Minute) {
		l = Minute
	}
	grain := y.gapGrain()
	return y.withGap(l, clock.FloorDiv(now-former.keep(l), grain)*grain, now, now)
}

// Unfilled returns the layout with a gap for all that its base holds now.
func (y *Layout) Unfilled(now int64) *Layout {
	grain := y.gapGrain()
	return y.withGap(Base, clock.FloorDiv(now-y.Base.Keep, grain)*grain, now, now)
}

// Tolerating returns the layout with a gap for a server that may leave out the
// coarse levels until the given time. It begins where Base is sure to be whole.
func (y *Layout) Tolerating(until, now int64) *Layout {
	grain := y.gapGrain()
	return y.withGap(Base, ceilDiv(now-y.Base.Keep+gapMargin, grain)*grain, until, now)
}

// WithoutRecentGaps returns the layout less the gaps whose buckets may still have their first TTL.
func (y *Layout) WithoutRecentGaps(now int64) *Layout {
	older := *y
	older.Gaps = slices.DeleteFunc(slices.Clone(y.Gaps), func(g Gap) bool { return g.To > now-y.Base.Keep })
	return &older
}

// gapGrain makes the ends of a gap edges of a level that outlives Minute.
func (y *Layout) gapGrain() int64 { return max(Quarter.Seconds(), y.Resolution) }

func (y *Layout) withGap(l Level, from, until, now int64) *Layout {
	grain := y.gapGrain()
	return y.Merge(now, &Layout{Gaps: []Gap{{l, min(from, clock.FloorDiv(now, grain)*grain), ceilDiv(until+gapMargin, grain) * grain}}})
}

// Serves reports whether data that is written under this layout is all that
// another asks for, however long each goes on asking.
func (y *Layout) Serves(o *Layout) bool {
	return y.Base.Keep >= o.Base.Keep && y.All.Keep >= o.All.Keep && y.Tier() >= o.Tier() &&
		!slices.ContainsFunc(o.Gaps, func(want Gap) bool {
			return !slices.ContainsFunc(y.Gaps, func(g Gap) bool { return g.Level == want.Level && g.From <= want.From && want.To <= g.To })
		})
}
