package server

import (
	"context"
	"net/http"

	"github.com/hitring/hitring/cmd/hitring/internal/ticket"
	"github.com/hitring/hitring/limit"
)

const (
	// Rules come from callers, so these bound what they can make a server hold.
	maxRules, maxRulesBytes = 16, 2 << 10
	maxLimiters             = 4096

	maxNameBytes = 128
)

// limits answers the paths that decide on hits.
type limits struct {
	catalog  *catalog
	config   limit.Config // all but the Rules
	tickets  *ticket.Book
	limiters *bounded[limiterID, *limit.Limiter]
}

type limiterID struct {
	api   *api
	rules string
}

func newLimits(c *catalog, cfg Config) *limits {
	return &limits{
		catalog: c, tickets: cfg.Tickets, config: limit.Config{OnOutage: cfg.OnOutage, Timeout: cfg.LimitTimeout},
		limiters: newBounded[limiterID, *limit.Limiter](maxLimiters),
	}
}

// limiter returns a Limiter for rules as ParseRules reads them. The Counter has
// the counts, so nothing is lost when one is dropped and made again.
func (l *limits) limiter(a *api, rules string) (*limit.Limiter, error) {
	return l.limiters.get(limiterID{a, rules}, func() (_ *limit.Limiter, err error) {
		if len(rules) > maxRulesBytes {
			return nil, badInput(`"rules" has at most %d bytes for one key, not %d`, maxRulesBytes, len(rules))
		}
		cfg := l.config
		cfg.Observe = a.observe
		if cfg.Rules, err = limit.ParseRules(rules); err != nil {
			return nil, badInput(`"rules": %s`, explain(err))
		}
		if len(cfg.Rules) > maxRules {
			return nil, badInput(`"rules" has at most %d rules for one key, not %d`, maxRules, len(cfg.Rules))
		}
		limiter, err := limit.New(a.counter, cfg)
		if err != nil {
			return nil, badInput(`"rules": %s`, explain(err))
		}
		return limiter, nil
	})
}

func (a *api) observe(ctx context.Context, key string, d limit.Decision, err error) {
	a.decisions.Observe(ctx, key, d, err)
	if d.Degraded {
		a.degradedAt.Store(new(a.counter.Now().UTC()))
	}
}

// posting makes a route of a path that takes everything in its body.
func posting[T any](f *form[T], serve func(w http.ResponseWriter, r *http.Request, objects []T, array bool) error) route {
	return route{method: http.MethodPost, serve: func(w http.ResponseWriter, r *http.Request) error {
		if r.URL.RawQuery != "" {
			return badInput("%s takes no query; its fields go in the JSON body, as in %s", r.URL.Path, f.example)
		}
		return f.read(w, r, func(objects []T, array bool) error { return serve(w, r, objects, array) })
	}}
}
