// Login limits how many passwords can be tried, for each account and from each address.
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
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
	"github.com/hitring/hitring/middleware"
)

// passwordMatches stands for your own check of a password against its hash.
func passwordMatches(account, password string) bool {
	return account == "demo" && password == "open sesame"
}

// accountOf gives all spellings of a name one limit. The password check has to use it too.
func accountOf(r *http.Request) string {
	return strings.ToLower(strings.TrimSpace(r.PostFormValue("account")))
}

func routes(attempts *aggregator.Counter) (http.Handler, error) {
	perAccount, err := limit.New(attempts, limit.Config{
		Rules:    []limit.Rule{{Max: 5, Window: 15 * time.Minute}},
		OnOutage: limit.Deny,
	})
	if err != nil {
		return nil, err
	}
	perAddress, err := limit.New(attempts, limit.Config{
		Rules:    []limit.Rule{{Max: 50, Window: time.Hour}},
		OnOutage: limit.Deny,
	})
	if err != nil {
		return nil, err
	}
	account := middleware.ByFunc(func(r *http.Request) string { return "account:" + accountOf(r) })
	address := middleware.ByAddress() // behind a proxy, pass the proxy's network

	limited := middleware.LimitAll(func(r *http.Request) []limit.Ask {
		return []limit.Ask{
			{Limiter: perAccount, Key: account.Of(r), N: 1},
			{Limiter: perAddress, Key: address.Of(r), N: 1},
		}
	}, middleware.LimitConfig{})

	mux := http.NewServeMux()
	mux.Handle("POST /login", limited(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !passwordMatches(accountOf(r), r.PostFormValue("password")) {
			http.Error(w, "wrong account or password", http.StatusUnauthorized)
			return
		}
		// A login that succeeds costs nothing. The decisions are in the order of the asks.
		decisions := middleware.Decisions(r)
		if err := errors.Join(perAccount.Adjust(decisions[0], 0), perAddress.Adjust(decisions[1], 0)); err != nil {
			log.Print(err)
		}
		fmt.Fprintln(w, "welcome")
	})))
	return http.MaxBytesHandler(mux, 4096), nil
}

func run(ctx context.Context) error {
	rdb := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR"), Password: os.Getenv("REDIS_PASSWORD")})
	defer rdb.Close()
	attempts, err := aggregator.New(rdb, aggregator.Config{Name: "login"})
	if err != nil {
		return err
	}
	handler, err := routes(attempts)
	if err != nil {
		return err
	}

	server := &http.Server{Addr: cmp.Or(os.Getenv("ADDR"), "localhost:8080"), Handler: handler, ReadHeaderTimeout: 5 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	closing, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return errors.Join(err, server.Shutdown(closing), attempts.Close(closing))
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
