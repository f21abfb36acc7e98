package window

import (
	"slices"
	"strings"
	"sync/atomic"
	"unique"

	"github.com/hitring/hitring/internal/clock"
)

// Set is rules that must all pass. It never changes, and is safe for concurrent use.
type Set struct {
	Rules     []Rule
	Smallest  int   // the position of the rule with the least Max
	FineSlots int64 // for which its short rules need the fine level

	// Shape is equal for sets whose rules differ only in Max. They read the same
	// slots, and share what memory knows of a key.
	Shape unique.Handle[string]

	sliding  bool // some rule is
	lastPlan atomic.Pointer[Plan]
}

// NewSet takes at least one rule.
func NewSet(rules []Rule) *Set {
	s := &Set{Rules: rules}
	reaches := make([]string, len(rules))
	for i := range rules {
		r := &rules[i]
		if r.Max < rules[s.Smallest].Max {
			s.Smallest = i
		}
		if r.short() {
			s.FineSlots = max(s.FineSlots, r.steps/clock.Ticks+1)
		}
		reaches[i], s.sliding = r.reach(), s.sliding || r.periods == nil
	}
	slices.Sort(reaches)
	s.Shape = unique.Make(strings.Join(slices.Compact(reaches), ","))
	return s
}

// Short reports whether some rule slides in ticks, and so needs the fine level.
func (s *Set) Short() bool { return s.FineSlots > 0 }

// Most returns the most hits that can ever pass at once.
func (s *Set) Most() int64 { return s.Rules[s.Smallest].Max }

// Verdict is what a set of rules says of some more hits.
type Verdict struct {
	Allowed bool
	Rule    int   // the position of the one that binds
	Room    int64 // before the hits
	Oldest  int64 // the tick of the hit that the rule's reset waits for
	Reset   int64 // a tick
}

// Unused returns the verdict on a key that has no hits.
func (s *Set) Unused(now int64) Verdict {
	r := &s.Rules[s.Smallest]
	return Verdict{Allowed: r.Max > 0, Rule: s.Smallest, Room: r.Max, Oldest: now, Reset: r.Leaves(now, now)}
}
