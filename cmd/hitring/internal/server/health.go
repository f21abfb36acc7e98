package server

import (
	"net/http"

	"golang.org/x/sync/errgroup"
)

type healthBody struct {
	Status string `json:"status"`
}

// alive does not ask Redis: a restart in an outage would lose the hits in memory.
func alive(w http.ResponseWriter, _ *http.Request) error {
	writeJSON(w, http.StatusOK, healthBody{Status: "ok"})
	return nil
}

// ready checks that the named counters can be read, and the others listed.
func (c *catalog) ready(w http.ResponseWriter, r *http.Request) error {
	g, ctx := errgroup.WithContext(r.Context())
	for _, a := range c.named {
		g.Go(func() error { return a.ping(ctx) })
	}
	g.Go(func() error {
		_, err := c.readNames(ctx)
		return err
	})
	if g.Wait() != nil {
		// Anyone may ask, so the cause, with Redis's address, stays in the log.
		return refuse(http.StatusServiceUnavailable, "cannot read the counter in Redis")
	}
	return alive(w, r)
}
