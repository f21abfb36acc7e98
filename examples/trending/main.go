// Trending counts page views, and shows the pages that are read the most.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
)

var articles = map[string]string{"bread": "How to bake bread", "knots": "Five useful knots", "tides": "Why tides turn"}

var viewsConfig = aggregator.Config{Name: "views", Retention: 24 * time.Hour}

func routes(views *aggregator.Counter) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /articles/{name}", func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("name")
		title, ok := articles[name]
		if !ok {
			http.NotFound(w, r)
			return
		}
		views.Hit(name)
		fmt.Fprintln(w, title)

		// Only a key's first Estimate waits for Redis, and the page can do without it.
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		if day, err := views.Estimate(ctx, name, 24*time.Hour); err == nil {
			fmt.Fprintln(w, "Views in the last 24 hours:", day.Count)
		}
	})
	mux.Handle("GET /trending", &trending{views: views})
	return mux
}

// trending keeps its list for five seconds, because Top reads every key.
type trending struct {
	views *aggregator.Counter

	mu   sync.Mutex
	top  []aggregator.Entry
	next time.Time
}

func (t *trending) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	for _, entry := range t.list() {
		fmt.Fprintln(w, entry.Count, articles[entry.Key])
	}
}

func (t *trending) list() []aggregator.Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.views.Now().Before(t.next) {
		return t.top
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if top, err := t.views.Top(ctx, 10*time.Minute, 10); err != nil {
		log.Print("keeping the old list: ", err)
	} else {
		t.top = top
	}
	t.next = t.views.Now().Add(5 * time.Second)
	return t.top
}

func run(ctx context.Context) error {
	rdb := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR"), Password: os.Getenv("REDIS_PASSWORD")})
	defer rdb.Close()
	views, err := aggregator.New(rdb, viewsConfig)
	if err != nil {
		return err
	}

	server := &http.Server{Addr: cmp.Or(os.Getenv("ADDR"), "localhost:8080"), Handler: routes(views), ReadHeaderTimeout: 5 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	closing, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return errors.Join(err, server.Shutdown(closing), views.Close(closing))
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
