// Package server is the HTTP face of Counters: the API that openapi.yaml
// describes, their metrics, and the dashboard.
package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/ticket"
	"github.com/hitring/hitring/limit"
)

// defaultListen is the address for a Config that names none.
const defaultListen = "127.0.0.1:8080"

const (
	readHeaderTimeout = 10 * time.Second
	readTimeout       = 30 * time.Second
	writeTimeout      = time.Minute // outlasts the slowest query, so that its error is heard
	idleTimeout       = 2 * time.Minute
	maxHeaderBytes    = 64 << 10
	maxTargetBytes    = 16 << 10 // the longest key takes 3 KiB, percent-encoded

	// drainTimeout leaves half of a container's usual 10 s for the last flush.
	drainTimeout = 5 * time.Second
)

// Config says where a Server listens and whom it answers.
type Config struct {
	// Listen is a host and port. Any host but loopback needs a Token.
	Listen string

	// Token, if set, must come as "Authorization: Bearer" with every request
	// that reads or writes counts.
	Token string

	// ReadToken, if set, is a second token, which allows only reading.
	ReadToken string

	// GateToken, if set, is a third, which opens only /v1/gate. With a Token and
	// without this one, the gate is shut.
	GateToken string

	// OnOutage and LimitTimeout are limit.Config's OnOutage and Timeout, for all decisions.
	OnOutage     limit.Policy
	LimitTimeout time.Duration

	// Tickets, if set, lets callers adjust what an admission cost.
	Tickets *ticket.Book

	// CertFile and KeyFile, if set, are the PEM files with which to serve HTTPS.
	CertFile, KeyFile string

	// Logger hears of the server's own faults. The default is slog.Default().
	Logger *slog.Logger
}

// Server serves Counters.
type Server struct {
	listener *net.TCPListener
	http     *http.Server
	secure   bool
	log      *slog.Logger
}

// Resolve returns the address that a Config's Listen stands for.
func Resolve(listen string) (*net.TCPAddr, error) {
	addr, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return nil, fmt.Errorf("%w: listen on a host and port, such as %s: %w", aggregator.ErrInvalid, defaultListen, err)
	}
	return addr, nil
}

// Listen binds the address. A Config that is malformed or unsafe is an
// aggregator.ErrInvalid.
func Listen(counters Counters, cfg Config) (*Server, error) {
	cfg.Listen = cmp.Or(cfg.Listen, defaultListen)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	addr, err := Resolve(cfg.Listen)
	if err != nil {
		return nil, err
	}
	if !addr.IP.IsLoopback() && cfg.Token == "" {
		return nil, fmt.Errorf("%w: %s is open to other machines, so it needs a token", aggregator.ErrInvalid, cfg.Listen)
	}
	secure, err := tlsConfig(cfg)
	if err != nil {
		return nil, err
	}
	handler, err := newHandler(counters, cfg)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &Server{listener: listener, secure: secure != nil, log: cfg.Logger, http: &http.Server{
		Handler:           handler,
		TLSConfig:         secure,
		ReadHeaderTimeout: readHeaderTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelWarn),
	}}, nil
}

// URL returns where this machine reaches the server, with no trailing slash.
func (s *Server) URL() string {
	addr := *s.listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	if s.secure {
		return "https://" + addr.String()
	}
	return "http://" + addr.String()
}

// Serve answers requests until ctx ends, and then lets those under way finish.
// The caller closes the Counters afterwards, which flushes their hits.
func (s *Server) Serve(ctx context.Context) error {
	stopped := make(chan error, 1)
	go func() {
		if s.secure {
			stopped <- s.http.ServeTLS(s.listener, "", "")
		} else {
			stopped <- s.http.Serve(s.listener)
		}
	}()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := s.http.Shutdown(drain); err != nil {
		s.log.Warn("hitring: closing connections that did not finish", "waited", drainTimeout)
	}
	return s.http.Close()
}
