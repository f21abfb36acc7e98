package store

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/hitring/hitring/internal/level"
)

// Settings are a counter's layout as its registry holds it. The Resolution is 0
// for a counter that does not exist.
type Settings struct {
	level.Layout

	// BaseOnly says that the counter is long enough for coarse levels, but was
	// written before there were any.
	BaseOnly bool

	revision string // what a heartbeat must find, to replace them
}

var layoutFields = []string{"resolution", "retention", "needed", "levels"}

// packLevels returns the registry's field for all but the base level, which is
// empty for a counter that has no other.
func packLevels(y *level.Layout) string {
	if y.Tier() == 0 && y.All.Keep == y.Base.Keep && y.RulesUntil == 0 {
		return ""
	}
	text := fmt.Appendf(nil, "%d %d %d", y.All.Keep, y.All.Until, y.RulesUntil)
	for _, g := range y.Gaps {
		text = fmt.Appendf(text, " %d %d %d", g.Level.Seconds(), g.From, g.To)
	}
	return string(text)
}

// parseSettings takes the values of layoutFields.
func parseSettings(values []string) (Settings, error) {
	n, err := parseInts(append(values[:3:3], strings.Fields(values[3])...))
	if err != nil {
		return Settings{}, err
	}
	y := level.Layout{Resolution: n[0], Base: level.Need{Keep: n[1], Until: n[2] / 1000}}
	y.All = y.Base
	if len(n)%3 != 0 || y.Resolution < 0 || (y.Resolution > 0 && y.Base.Keep < y.Resolution) {
		return Settings{}, fmt.Errorf("%w in the registry: %.200q are not settings", ErrCorrupt, values)
	}
	if len(n) > 3 {
		if y.RulesUntil = n[5]; n[3] > y.All.Keep {
			y.All = level.Need{Keep: n[3], Until: n[4]}
		}
		for n = n[6:]; len(n) > 0; n = n[3:] {
			g := level.Gap{From: n[1], To: n[2]}
			if n[0] == level.Minute.Seconds() {
				g.Level = level.Minute
			}
			y.Gaps = append(y.Gaps, g)
		}
	}
	return Settings{Layout: y, BaseOnly: values[3] == "" && y.Tier() > 0, revision: values[1] + "/" + values[3]}, nil
}

// parseInts takes a missing value for 0.
func parseInts(values []string) ([]int64, error) {
	numbers := make([]int64, len(values))
	for i, value := range values {
		var err error
		if numbers[i], err = strconv.ParseInt(cmp.Or(value, "0"), 10, 64); err != nil {
			return nil, fmt.Errorf("%w in the registry: %w", ErrCorrupt, err)
		}
	}
	return numbers, nil
}
