package main

import (
	"context"
	"encoding"
	"encoding/json"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/cmd/hitring/internal/connect"
	"github.com/hitring/hitring/cmd/hitring/internal/display"
	"github.com/hitring/hitring/cmd/hitring/internal/embedded"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

// options are the flags that all commands share.
type options struct {
	Redis   string   `env:"HITRING_REDIS_URL" placeholder:"URL" help:"A server or Cluster node, as redis://USER:PASSWORD@HOST:PORT, or rediss:// for TLS. For a Sentinel, add ?master_name=NAME."`
	Names   nameList `name:"name" env:"HITRING_NAME" placeholder:"NAME" help:"The counter. Needed when Redis holds several, and none is called default. For serve, it may repeat."`
	Prefix  string   `env:"HITRING_PREFIX" placeholder:"TEXT" help:"What goes before every Redis key, as in Config.Prefix. To choose counted keys, see --match."`
	JSON    bool     `help:"Print JSON."`
	Timeout span     `default:"3s" help:"How long to wait for an answer from Redis."`
	TLSCA   string   `name:"tls-ca" env:"HITRING_TLS_CA" placeholder:"FILE" help:"Trust this authority, not the system's."`
	TLSCert string   `name:"tls-cert" env:"HITRING_TLS_CERT" placeholder:"FILE" help:"A client certificate for Redis."`
	TLSKey  string   `name:"tls-key" env:"HITRING_TLS_KEY" placeholder:"FILE" help:"Its private key."`
}

// nameList gathers counters from a flag that repeats, or has commas, which no name does.
type nameList []string

var _ encoding.TextUnmarshaler = (*nameList)(nil)

func (l *nameList) UnmarshalText(text []byte) error {
	for name := range strings.SplitSeq(string(text), ",") {
		if name = strings.TrimSpace(name); !slices.Contains(*l, name) {
			*l = append(*l, name)
		}
	}
	return nil
}

// span is a length of time that a flag gives as 5m, and JSON as seconds. A flag that
// is zero was not given.
type span time.Duration

func (s *span) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*s = 0 // an empty variable; an empty flag is refused later
		return nil
	}
	d, err := window.Parse(string(text))
	*s = span(d)
	return err
}

func (s span) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(s).Seconds()) }

func (s span) String() string { return window.Format(time.Duration(s)) }

// app is what a command runs with.
type app struct {
	options
	stdin          io.Reader
	stdout, stderr io.Writer
	log            *slog.Logger

	target   *connect.Target
	rdb      redis.UniversalClient
	cleanups []func()
}

// atExit has f run when the command ends, in the order of defer.
func (a *app) atExit(f func()) { a.cleanups = append(a.cleanups, f) }

func (a *app) release() {
	for _, f := range slices.Backward(a.cleanups) {
		f()
	}
}

// bounded returns a context that ends after --timeout.
func (a *app) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, time.Duration(a.Timeout))
}

// dial sets a.target, and a.rdb if Redis can be reached.
func (a *app) dial(ctx context.Context) (err error) {
	if a.Redis == "" {
		return usagef("say where Redis is: pass --redis redis://HOST:PORT, or set HITRING_REDIS_URL")
	}
	a.target, err = connect.Parse(connect.Config{
		URL:     a.Redis,
		TLS:     connect.TLSFiles{CA: a.TLSCA, Cert: a.TLSCert, Key: a.TLSKey},
		Timeout: time.Duration(a.Timeout),
	})
	if err != nil {
		return usagef("--redis: %w", err)
	}
	rdb, err := a.target.Dial(ctx)
	if err == nil {
		a.rdb = a.own(rdb)
	}
	return err
}

// own closes a client when the command ends.
func (a *app) own(rdb redis.UniversalClient) redis.UniversalClient {
	a.atExit(func() { _ = rdb.Close() }) // its Counters have been closed by then
	return rdb
}

// embed starts a Redis in this process, in place of --redis.
func (a *app) embed() error {
	url, stop, err := embedded.Start()
	if err != nil {
		return err
	}
	a.atExit(stop)
	a.Redis, a.TLSCA, a.TLSCert, a.TLSKey = url, "", "", ""
	return nil
}

// report is a command's result. Its fields are the JSON, and text the plain form.
type report interface{ text() string }

func (a *app) print(r report) error {
	if a.JSON {
		return display.JSON(a.stdout, r)
	}
	_, err := io.WriteString(a.stdout, r.text())
	return err
}

// pause waits for d, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
