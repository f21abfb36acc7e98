// Package bench times hitring beside its peers, in one run on one Redis. Each
// benchmark measures for itself, once, and adds rows to the table that is printed
// at the end. Start it with scripts/bench.
package bench

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
)

// row compares two costs, so for both lower is better.
type row struct {
	what, peer   string
	ours, theirs float64
	unit         string
	target       float64 // the least that theirs/ours should be; 0 if there is none
}

var (
	rows  []row
	notes []string
)

func compare(what string, ours float64, peer string, theirs float64, unit string, target float64) {
	rows = append(rows, row{what: what, ours: ours, peer: peer, theirs: theirs, unit: unit, target: target})
}

func note(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }

func (r row) ratio() float64 { return r.theirs / r.ours }

// margin is the distance from the target, or else from the peer.
func (r row) margin() float64 { return r.ratio() / cmp.Or(r.target, 1) }

func digits(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func quantity(v float64, unit string) string {
	larger := map[string]string{"ns": "µs", "µs": "ms", "ms": "s", "B": "kB", "kB": "MB"}
	for v >= 1000 && larger[unit] != "" {
		v, unit = v/1000, larger[unit]
	}
	return digits(v) + " " + unit
}

func TestMain(m *testing.M) {
	if addr := os.Getenv(emptyServerVariable); addr != "" {
		serveBaseline(addr)
	}
	code := m.Run()
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.margin(), b.margin()) })
	if len(rows) > 0 {
		fmt.Print("\n| what | hitring | beside | its cost | ratio | target |\n|---|--:|---|--:|--:|--:|\n")
	}
	for _, r := range rows {
		target := ""
		if r.target > 0 {
			target = digits(r.target) + "x"
			if r.margin() < 1 {
				target += " **missed**"
			}
		}
		fmt.Printf("| %s | %s | %s | %s | %sx | %s |\n",
			r.what, quantity(r.ours, r.unit), r.peer, quantity(r.theirs, r.unit), digits(r.ratio()), target)
	}
	fmt.Println()
	for _, line := range notes {
		fmt.Println(line)
	}
	os.Exit(code)
}
