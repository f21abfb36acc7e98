package server

import (
	"context"
	"net/http"

	"github.com/hitring/hitring/aggregator"
)

type reset struct{ key, match, counter string }

var resetForm = &form[reset]{
	article: "a", noun: "reset", example: `{"key": "ann"}`,
	fields: []string{"key", "match", "counter"},
	set: func(r *reset, field string, v value) (err error) {
		switch field {
		case "key":
			r.key, err = v.textUpTo(field, aggregator.MaxKey)
		case "match": // never empty, or an unset variable would reset every key
			r.match, err = v.textUpTo(field, aggregator.MaxKey)
		default:
			r.counter, err = v.textUpTo(field, maxNameBytes)
		}
		return err
	},
}

func (c *catalog) reset(w http.ResponseWriter, r *http.Request, resets []reset, _ bool) error {
	asked := resets[0]
	if (asked.key == "") == (asked.match == "") {
		return badInput(`give either the field "key", or "match" for all keys that begin with it`)
	}
	a, err := c.find(asked.counter)
	if err != nil {
		return err
	}
	if asked.match != "" {
		err = a.scan(r.Context(), func(ctx context.Context) error { return a.counter.ResetAll(ctx, asked.match) })
	} else {
		ctx, cancel := context.WithTimeout(r.Context(), queryTimeout)
		defer cancel()
		err = a.counter.Reset(ctx, asked.key)
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
