package limit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/node"
	"github.com/hitring/hitring/limit/internal/window"
)

const (
	// MaxRules is the most rules that a Limiter may have.
	MaxRules = 32

	defaultTimeout = time.Second

	// startTimeout is how long after a Counter's start the default Timeout begins to
	// hold. Connecting to a far cluster takes a dozen round trips.
	startTimeout = 5 * time.Second

	// longRule is the window above which a rule has its counter keep minutes too.
	longRule = 10 * time.Minute
)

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

	// Timeout is the longest wait for an answer from Redis. The default is 1 s, or
	// until the Counter is 5 s old if that is later.
	Timeout time.Duration

	// Observe hears the outcome of each call, or of its Ask in AllowAll, just before
	// the caller does. It is called from many goroutines.
	Observe func(ctx context.Context, key string, d Decision, err error)
}

func (cfg Config) check() error {
	switch {
	case len(cfg.Rules) == 0 || len(cfg.Rules) > MaxRules:
		return fmt.Errorf("%w: Rules has %d rules, and must have 1 to %d", aggregator.ErrInvalid, len(cfg.Rules), MaxRules)
	case !(cfg.Slack >= 0 && cfg.Slack <= 1): // NaN too
		return fmt.Errorf("%w: Slack is %v, and must be from 0 to 1", aggregator.ErrInvalid, cfg.Slack)
	case cfg.OnOutage < Share || cfg.OnOutage > Deny:
		return fmt.Errorf("%w: OnOutage is %d, and must be Share, Admit or Deny", aggregator.ErrInvalid, cfg.OnOutage)
	case cfg.Timeout < 0:
		return fmt.Errorf("%w: Timeout is %v, and must not be negative", aggregator.ErrInvalid, cfg.Timeout)
	}
	return nil
}

// New returns a Limiter that keeps its counts in c. Limiters on one counter see
// each other's hits on the same key. From now on this server is among those that
// divide the Slack, and what remains in an outage.
//
// A Limiter holds nothing that needs closing, and is cheap enough to make for each
// customer's plan or billing date.
func New(c *aggregator.Counter, cfg Config) (*Limiter, error) {
	if c == nil {
		return nil, fmt.Errorf("%w: the Counter is nil", aggregator.ErrInvalid)
	}
	if err := cfg.check(); err != nil {
		return nil, err
	}
	n := (*node.Node)(c)
	rules := make([]window.Rule, len(cfg.Rules))
	var longest time.Duration
	for i, r := range cfg.Rules {
		var err error
		if rules[i], err = r.compile(n); err != nil {
			return nil, fmt.Errorf("Rules[%d]%w", i, err)
		}
		if length := r.length(); length > longRule && n.Layout().Step(level.Base) < time.Minute {
			longest = max(longest, length)
		}
	}
	desk := n.Limit(longest, func() node.Limits { return newDesk(n) }).(*desk)
	cfg.Rules = slices.Clone(cfg.Rules)
	l := &Limiter{desk: desk, cfg: cfg, rules: window.NewSet(rules)}
	l.slack = int64(cfg.Slack * float64(l.rules.Most()))
	n.Buffer().KeepFine(l.rules.FineSlots)
	return l, nil
}
