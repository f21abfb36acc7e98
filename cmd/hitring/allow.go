package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/connect"
	"github.com/hitring/hitring/limit"
)

// errRefused is a limit's refusal, which has been printed as the command's result.
var errRefused = errors.New("refused")

type allowCmd struct {
	Key      string   `arg:"" help:"The key."`
	Rules    []string `required:"" sep:"none" placeholder:"RULES" help:"The limits, such as '10/s, 1000/1h, 50000/calendar-month@Asia/Kolkata'."`
	Cost     int64    `short:"n" default:"1" help:"How many hits to ask for. With 0 it only looks."`
	Wait     bool     `help:"Wait for room in place of a refusal."`
	MaxWait  span     `placeholder:"SPAN" help:"Wait, but refuse if there is no room within this time."`
	OnOutage string   `enum:"fail,admit" default:"fail" help:"While Redis is away: fail, with exit code 3, or admit."`
	writerFlags
}

func (*allowCmd) Help() string {
	return `It exits 0 and counts the hits if every rule has room, and exits 5 if one has not. A new counter gets a retention that serves the rules. One that exists keeps its settings, unless the rules need a longer retention and --retention gives it.

Examples:

	hitring allow alerts --name jobs --rules 3/1h && send-alert
	hitring allow upstream --name jobs --rules '10/s, 5000/calendar-day' --wait && curl "$URL"`
}

func (cmd *allowCmd) Run(ctx context.Context, a *app) error {
	rules, err := limit.ParseRules(strings.Join(cmd.Rules, ","))
	switch {
	case err != nil:
		return usagef("--rules: %w", err)
	case cmd.Cost < 0:
		return usagef("--cost is %d, and must not be negative", cmd.Cost)
	case cmd.Key == "" || len(cmd.Key) > aggregator.MaxKey: // or an outage would admit it
		return usagef("a key has 1 to %d bytes, not %d", aggregator.MaxKey, len(cmd.Key))
	}
	r, err := cmd.decide(ctx, a, rules)
	if cmd.admitsDespite(err, rules) && ctx.Err() == nil {
		a.notef("%s; admitting without a limit", a.explain(err))
		r, err = allowReport{Name: r.Name, subject: subjectOf(&cmd.Key), Allowed: true, Degraded: true}, nil
	}
	if err != nil {
		return err
	}
	if err := a.print(r); err != nil || r.Allowed {
		return err
	}
	return errRefused
}

// admitsDespite leaves out a wrong password, which would lift the limit for good,
// and a call that the rules alone would refuse.
func (cmd *allowCmd) admitsDespite(err error, rules []limit.Rule) bool {
	return cmd.OnOutage == "admit" && errors.Is(err, aggregator.ErrUnavailable) && !connect.Rejected(err) &&
		!slices.ContainsFunc(rules, func(r limit.Rule) bool { return r.Max < max(cmd.Cost, 1) })
}

// decide returns once Redis has the outcome, so that the next process sees it.
func (cmd *allowCmd) decide(ctx context.Context, a *app, rules []limit.Rule) (allowReport, error) {
	c, err := cmd.start(ctx, a, rules)
	if err != nil {
		return allowReport{}, err
	}
	d, err := cmd.ask(ctx, a, c, rules)
	flushErr := drain(c, time.Duration(cmd.Grace))
	if d.Allowed {
		err = cmp.Or(err, flushErr) // a long rule may not see a hit that has reached only some levels
	}
	return allowReport{
		Name: c.Info().Name, subject: subjectOf(&cmd.Key), Allowed: d.Allowed,
		Rule: d.Rule.String(), Remaining: d.Remaining, RetryAfter: span(d.RetryAfter), ResetAt: d.ResetAt.UTC(), never: d.Rule.Max == 0,
	}, err
}

func (cmd *allowCmd) ask(ctx context.Context, a *app, c *aggregator.Counter, rules []limit.Rule) (d limit.Decision, err error) {
	// A new process knows of no earlier hits, so it has no share of a limit to give out alone.
	l, err := limit.New(c, limit.Config{Rules: rules, OnOutage: limit.Deny, Timeout: time.Duration(a.Timeout)})
	if info, needed := c.Info(), retentionFor(rules); errors.Is(err, aggregator.ErrWindow) && needed > info.Retention {
		return d, errTooShort(info, needed)
	} else if err != nil {
		return d, err
	}
	// Only room is worth a wait. Wait by itself would also sit out an outage.
	if d, err = l.Allow(ctx, cmd.Key, cmd.Cost); err == nil && !d.Allowed && !d.Degraded && d.Rule.Max > 0 && (cmd.Wait || cmd.MaxWait != 0) {
		d, err = cmd.wait(ctx, l)
	}
	if err == nil && d.Degraded {
		err = aggregator.ErrUnavailable
	}
	return d, err
}

func errTooShort(info aggregator.Info, needed time.Duration) error {
	cure := "choose another with --name, or lengthen it for all its writers with --retention " + span(needed).String()
	if needed > longestRetention && info.Resolution < time.Hour {
		cure = "over 400 days, a rule needs a counter with --resolution 1h"
	}
	return usagef("counter %s keeps hits for %s, too short for these rules: %s", info.Name, span(info.Retention), cure)
}

func (cmd *allowCmd) wait(ctx context.Context, l *limit.Limiter) (limit.Decision, error) {
	if cmd.MaxWait == 0 {
		return l.Wait(ctx, cmd.Key, cmd.Cost)
	}
	bounded, cancel := context.WithTimeout(ctx, time.Duration(cmd.MaxWait))
	defer cancel()
	d, err := l.Wait(bounded, cmd.Key, cmd.Cost)
	if errors.Is(err, context.DeadlineExceeded) {
		return l.Allow(ctx, cmd.Key, cmd.Cost) // for a refusal that says when to come back
	}
	return d, err
}

// start returns a Counter that serves the rules. It takes the settings of one that
// exists, so that a job which runs for years changes nothing for the other writers.
func (cmd *allowCmd) start(ctx context.Context, a *app, rules []limit.Rule) (*aggregator.Counter, error) {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	if err := a.dial(ctx); err != nil {
		return nil, err
	}
	name, err := a.writerName(ctx)
	if err != nil {
		return nil, err
	}
	cfg := cmd.config(a.Prefix, name, slog.New(slog.DiscardHandler)) // its troubles end as errors
	info, err := a.infoOf(ctx, name)
	needed := retentionFor(rules)
	switch {
	case errors.Is(err, aggregator.ErrNotFound):
		cfg.Retention = max(cfg.Retention, needed) // a variable meant for hit may be too short
	case err != nil:
		return nil, err
	case min(needed, cfg.Retention) > info.Retention:
		a.notef("lengthening the retention of counter %s from %s to %s", name, span(info.Retention), cmd.Retention)
		cfg.Resolution = info.Resolution
	default:
		a.keepSettings(&cfg, info)
	}
	return aggregator.New(a.rdb, cfg)
}

// longestRetention is the most that a counter of any resolution can have.
const longestRetention = 400 * 24 * time.Hour

// periodRetention holds a period of the calendar however the clocks change.
var periodRetention = map[limit.Period]time.Duration{
	limit.Hour:  2 * time.Hour,
	limit.Day:   2 * 24 * time.Hour,
	limit.Week:  8 * 24 * time.Hour,
	limit.Month: 32 * 24 * time.Hour,
}

// retentionFor returns whole hours, which suit every resolution.
func retentionFor(rules []limit.Rule) (retention time.Duration) {
	for _, r := range rules {
		retention = max(retention, (r.Window + time.Hour - 1).Truncate(time.Hour), periodRetention[r.Per])
	}
	return retention
}

type allowReport struct {
	Name string `json:"name,omitempty"`
	subject
	Allowed    bool      `json:"allowed"`
	Degraded   bool      `json:"degraded"`
	Rule       string    `json:"rule,omitempty"`
	Remaining  int64     `json:"remaining"`
	RetryAfter span      `json:"retry_after_seconds"`
	ResetAt    time.Time `json:"reset_at,omitzero"`
	never      bool      // the rule's Max is 0
}

// text is empty for an admission, since cron mails whatever a job prints.
func (r allowReport) text() string {
	switch {
	case r.Allowed:
		return ""
	case r.never:
		return fmt.Sprintf("Refused by %s.\n", r.Rule)
	}
	return fmt.Sprintf("Refused by %s. Try again in %s.\n", r.Rule, span((time.Duration(r.RetryAfter) + time.Second - 1).Truncate(time.Second)))
}
