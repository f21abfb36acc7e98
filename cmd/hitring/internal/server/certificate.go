package server

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/hitring/hitring/aggregator"
)

// rereadAfter is how soon a renewed certificate is in use.
const rereadAfter = time.Minute

// certificate follows a pair of files, so that a renewal needs no restart.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu   sync.Mutex
	pair *tls.Certificate
	read time.Time
}

// tlsConfig returns nil for a Config that asks for plain HTTP.
func tlsConfig(cfg Config) (*tls.Config, error) {
	switch {
	case cfg.CertFile == "" && cfg.KeyFile == "":
		return nil, nil
	case cfg.CertFile == "" || cfg.KeyFile == "":
		return nil, fmt.Errorf("%w: the server's certificate and its key go together", aggregator.ErrInvalid)
	}
	c := &certificate{certFile: cfg.CertFile, keyFile: cfg.KeyFile, log: cfg.Logger}
	if err := c.loadLocked(); err != nil {
		return nil, fmt.Errorf("%w: reading the server's certificate: %w", aggregator.ErrInvalid, err)
	}
	return &tls.Config{GetCertificate: c.get}, nil
}

func (c *certificate) loadLocked() error {
	c.read = time.Now()
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err == nil {
		c.pair = &pair
	}
	return err
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) >= rereadAfter {
		if err := c.loadLocked(); err != nil { // as between the writes of the two files
			c.log.Warn("hitring: keeping the old certificate", "error", err)
		}
	}
	return c.pair, nil
}
