package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

// rangeFlags give a range of time in place of a window.
type rangeFlags struct {
	From string `placeholder:"TIME" help:"Begin here: 2027-03-14, '2027-03-14 09:30', RFC 3339, Unix seconds, today, yesterday or '2h ago'."`
	To   string `placeholder:"TIME" help:"Stop just before this. The default is now."`
	Zone string `env:"HITRING_ZONE" placeholder:"ZONE" help:"The zone of dates and days, such as Asia/Kolkata, +05:30 or local. The default is UTC."`
}

// check refuses flags that contradict each other or --window, before Redis is asked.
func (f rangeFlags) check(asked span) error {
	switch _, err := window.Zone(f.Zone); {
	case err != nil:
		return usagef("--zone: %w", err)
	case f.From != "" && asked != 0:
		return usagef("give either --window or --from, not both")
	case f.From == "" && f.To != "":
		return usagef("--to needs --from")
	}
	return nil
}

// over calls read with the range that the flags give or, if they give none, with
// the window of this length.
func (f rangeFlags) over(c *aggregator.Counter, length time.Duration, read func(window.Range) error) (err error) {
	// A range that reaches back all of Retention loses its first slot if the clock
	// ticks before the read. It cannot tick again so soon.
	for range 2 {
		var r window.Range
		if r, err = f.resolve(c, length); err != nil {
			return err
		}
		if err = read(r); !errors.Is(err, aggregator.ErrWindow) {
			break
		}
	}
	return err
}

func (f rangeFlags) resolve(c *aggregator.Counter, length time.Duration) (window.Range, error) {
	if f.From != "" {
		r, err := window.ParseRange(c, f.From, f.To, f.Zone)
		if err != nil {
			return r, usagef("--%w", err)
		}
		return r, nil
	}
	zone, err := window.Zone(f.Zone)
	if err != nil {
		return window.Range{}, err
	}
	return window.Last(c, length, zone)
}

// period is the time that a report is about: a window, or else a range.
type period struct {
	Window span      `json:"window_seconds,omitzero"`
	From   time.Time `json:"from,omitzero"`
	To     time.Time `json:"to,omitzero"`
}

func (f rangeFlags) period(length time.Duration, r window.Range) period {
	if f.From == "" {
		return period{Window: span(length)}
	}
	return period{From: r.From, To: r.To}
}

func (p period) inWords() string {
	if p.Window != 0 {
		return "in the last " + inWords(p.Window)
	}
	return fmt.Sprintf("from %s to %s", p.From.Format(time.DateTime), p.To.Format(time.DateTime))
}

// matchFlag narrows a command to some of the counted keys.
type matchFlag struct {
	Match string `placeholder:"TEXT" help:"Take only the keys that begin with this text, which is never a pattern."`
}
