package store

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// ErrCorrupt means that Redis holds a value that this format never writes.
var ErrCorrupt = errors.New("corrupt value")

// bucketError tells a fault of one bucket, which it makes an ErrCorrupt that
// names the Redis key, from a fault of the server or the network.
func (s *Store) bucketError(b Bucket, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrCorrupt):
		return fmt.Errorf("%s: %w", s.bucketKey(b), err)
	case mentions(err, "WRONGTYPE"):
		return fmt.Errorf("%s: %w: %w", s.bucketKey(b), ErrCorrupt, err)
	}
	return err
}

// Misconfigured reports whether err is a refusal that waiting will not cure: bad
// credentials, a denied or missing command, or the wrong kind of client.
func (s *Store) Misconfigured(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return true
	}
	reply, answered := errors.AsType[redis.Error](err)
	return answered && (redis.IsAuthError(err) || redis.IsPermissionError(err) ||
		mentions(reply, "ACL failure", "user executing the script", "unknown command", "Unknown Redis command", "unsupported command",
			"without any password", "DB index", "SELECT is not allowed", "cluster support disabled") ||
		(s.cluster == nil && mentions(reply, "MOVED", "READONLY")))
}

func mentions(err error, texts ...string) bool {
	message := err.Error()
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(message, text) })
}
