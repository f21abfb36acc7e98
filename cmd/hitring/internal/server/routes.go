package server

import (
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// route is what the server does for one path.
type route struct {
	method   string
	public   bool // it tells nothing of the counts, so it needs no token
	readOnly bool // it changes no count, so the token for reading will do
	proxied  bool // the headers are a visitor's, so it checks its caller by itself
	serve    func(http.ResponseWriter, *http.Request) error
}

func reading(serve func(http.ResponseWriter, *http.Request) error) route {
	return route{method: http.MethodGet, readOnly: true, serve: serve}
}

// allowed is the route's Allow header.
func (r route) allowed() string {
	if r.method == http.MethodGet {
		return "GET, HEAD"
	}
	return r.method
}

// handler guards each request and routes it. Paths are exact, so a map does,
// and every refusal can be JSON.
type handler struct {
	routes map[string]route
	guard  *guard
}

func newHandler(counters Counters, cfg Config) (*handler, error) {
	guard, err := newGuard(cfg)
	if err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	c, err := newCatalog(counters, registry)
	if err != nil {
		return nil, err
	}
	l := newLimits(c, cfg)
	routes := map[string]route{
		"/v1/hits":      {method: http.MethodPost, serve: c.hits},
		"/v1/allow":     posting(askForm, l.allow),
		"/v1/adjust":    posting(adjustmentForm, l.adjust),
		"/v1/reset":     posting(resetForm, c.reset),
		"/v1/gate":      {method: http.MethodGet, serve: newGates(l, guard).serve, proxied: true},
		"/v1/count":     reading(ofCounter(c, (*api).count, "key", "match", "all", "window", "from", "to", "zone")),
		"/v1/series":    reading(ofCounter(c, (*api).series, "key", "all", "window", "from", "to", "zone", "step")),
		"/v1/top":       reading(ofCounter(c, (*api).top, "match", "window", "from", "to", "zone", "n")),
		"/v1/export":    reading(c.export),
		"/v1/servers":   reading(ofCounter(c, (*api).servers)),
		"/v1/counters":  reading(answer(c.counters)),
		"/v1/dashboard": reading(answer(c.poll, "key", "match", "window", "first", "last", "zone", "counter")),
		"/metrics":      reading(metricsHandler(registry, cfg.Logger)),
		"/livez":        {method: http.MethodGet, serve: alive, public: true},
		"/readyz":       {method: http.MethodGet, serve: c.ready, public: true},
		"/healthz":      {method: http.MethodGet, serve: c.ready, public: true},
	}
	if err := addFiles(routes); err != nil {
		return nil, err
	}
	return &handler{routes: routes, guard: guard}, nil
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h.serve(w, r); err != nil {
		writeError(w, err)
	}
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) error {
	if err := h.guard.checkHost(r); err != nil {
		return err
	}
	if len(r.RequestURI) > maxTargetBytes {
		return refuse(http.StatusRequestURITooLong, "a path and its query are at most %d KiB", maxTargetBytes>>10)
	}
	route, found := h.routes[r.URL.Path]
	if !found {
		return refuse(http.StatusNotFound, "there is nothing at %.100q; the paths are %s", r.URL.Path, h.paths())
	}
	if r.Method != route.method && (r.Method != http.MethodHead || route.method != http.MethodGet) {
		w.Header().Set("Allow", route.allowed())
		return refuse(http.StatusMethodNotAllowed, "%s takes %s, not %.20s", r.URL.Path, route.method, r.Method)
	}
	if !route.public && !route.proxied {
		if err := h.guard.checkCaller(w, r, route.readOnly); err != nil {
			return err
		}
	}
	return route.serve(w, r)
}

// paths lists the routes, less the files that only the page asks for.
func (h *handler) paths() string {
	paths := slices.Sorted(maps.Keys(h.routes))
	return strings.Join(slices.DeleteFunc(paths, func(p string) bool { return strings.HasPrefix(p, "/assets/") }), ", ")
}

func metricsHandler(registry *prometheus.Registry, log *slog.Logger) func(http.ResponseWriter, *http.Request) error {
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scrape := promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError,
		ErrorLog:      slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	})
	return func(w http.ResponseWriter, r *http.Request) error {
		confine(w.Header())
		scrape.ServeHTTP(w, r)
		return nil
	}
}
