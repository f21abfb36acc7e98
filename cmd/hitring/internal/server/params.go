package server

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

// params is a query string in which every name is known and given once.
type params struct{ url.Values }

// answer makes a route of a query that takes the named parameters.
func answer[T any](query func(context.Context, params) (T, error), names ...string) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		p, err := parseParams(r.URL.RawQuery, names)
		if err != nil {
			return err
		}
		body, err := query(r.Context(), p)
		if err != nil {
			return err
		}
		writeJSON(w, http.StatusOK, body)
		return nil
	}
}

func parseParams(query string, known []string) (params, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return params{}, badInput("the query is not percent-encoded: %v", err)
	}
	for name, given := range values {
		switch {
		case len(known) == 0:
			return params{}, badInput("unknown parameter %.100q; this path takes none", name)
		case !slices.Contains(known, name):
			return params{}, badInput("unknown parameter %.100q; this path takes %s", name, strings.Join(known, ", "))
		case len(given) > 1:
			return params{}, badInput("the parameter %s is given %d times", name, len(given))
		case given[0] == "":
			return params{}, badInput("the parameter %s is empty", name)
		case (name == "key" || name == "match") && len(given[0]) > aggregator.MaxKey:
			return params{}, badInput("the parameter %s has at most %d bytes, not %d", name, aggregator.MaxKey, len(given[0]))
		}
	}
	return params{values}, nil
}

// subject returns the key that is asked about, or allKeys. That takes saying
// so, or a forgotten key would read as a very busy one.
func (p params) subject() (string, error) {
	switch {
	case p.Has("key") && !p.Has("all"):
		return p.Get("key"), nil
	case p.Get("all") == "true" && !p.Has("key"):
		return allKeys, nil
	}
	return "", badInput("give either key=KEY, or all=true for all keys together")
}

func (p params) duration(name string) (time.Duration, error) {
	if !p.Has(name) {
		return 0, badInput("the parameter %s is missing; give one such as %[1]s=5m", name)
	}
	d, err := window.Parse(p.Get(name))
	if err != nil {
		return 0, badInput("%s: %s", name, explain(err))
	}
	return d, nil
}
