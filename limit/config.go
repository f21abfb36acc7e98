package limit

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/engine"
	"github.com/hitring/hitring/internal/ring"
)

// Rule allows a key at most Max hits, from 1 to 2^40, in any Window.
type Rule struct {
	Max    int64
	Window time.Duration
}

// Policy says how to decide while Redis is away.
type Policy int

const (
	// Share gives each server an equal part, rounded up, of what it last knew to remain.
	Share Policy = iota
	// Admit lets everything through.
	Admit
	// Deny lets nothing through.
	Deny
)

// Config describes a Limiter. Only Rules is required.
type Config struct {
	// Rules must all pass.
	Rules []Rule

	// Slack is the share of Max, from 0 to 1, by which the fleet may overshoot
	// in return for deciding from memory. The default, 0, is exact.
	Slack float64

	// OnOutage decides when Redis fails or is slower than Timeout.
	OnOutage Policy

	// Timeout is the longest wait for Redis. The default is 100 ms.
	Timeout time.Duration
}

// rule is a Rule in the engine's terms.
type rule struct {
	Rule
	slots int64
}

func (cfg Config) limiter(e *engine.Engine) (*Limiter, error) {
	l := &Limiter{engine: e, policy: cfg.OnOutage, timeout: cmp.Or(cfg.Timeout, 100*time.Millisecond), most: ring.MaxAdd}
	switch {
	case len(cfg.Rules) == 0:
		return nil, fmt.Errorf("%w: Rules is empty", aggregator.ErrInvalid)
	case !(cfg.Slack >= 0 && cfg.Slack <= 1): // NaN too
		return nil, fmt.Errorf("%w: Slack is %v, and must be from 0 to 1", aggregator.ErrInvalid, cfg.Slack)
	case cfg.OnOutage < Share || cfg.OnOutage > Deny:
		return nil, fmt.Errorf("%w: OnOutage is %d, and must be Share, Admit or Deny", aggregator.ErrInvalid, cfg.OnOutage)
	case cfg.Timeout < 0:
		return nil, fmt.Errorf("%w: Timeout is %v, and must not be negative", aggregator.ErrInvalid, cfg.Timeout)
	}
	for i, r := range cfg.Rules {
		if r.Max < 1 || r.Max > ring.MaxAdd {
			return nil, fmt.Errorf("%w: Rules[%d].Max is %d, and must be from 1 to 2^40", aggregator.ErrInvalid, i, r.Max)
		}
		slots, err := e.Slots(r.Window)
		if err != nil {
			return nil, fmt.Errorf("the Window of Rules[%d]: %w", i, err)
		}
		l.rules = append(l.rules, rule{Rule: r, slots: slots})
		l.window, l.most = max(l.window, slots), min(l.most, r.Max)
	}
	l.slack = int64(cfg.Slack * float64(l.most))
	return l, nil
}
