// Package connect turns a URL into a client for a single Redis server, a
// Cluster or a Sentinel set. No error from it quotes the URL's password.
package connect

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// Config says where Redis is.
type Config struct {
	URL     string
	TLS     TLSFiles
	Timeout time.Duration // for each dial, read and write, unless the URL has its own
}

// Target is a checked Config. Exactly one of its options is set.
type Target struct {
	cfg      Config
	url      *url.URL
	single   *redis.Options
	cluster  *redis.ClusterOptions
	sentinel *redis.FailoverOptions
}

// Parse checks cfg and reads its TLS files. It does not contact Redis.
//
// The URL is go-redis's. The parameter master_name makes it a Sentinel set, and
// addr or cluster=true a Cluster.
func Parse(cfg Config) (*Target, error) {
	u, err := parseURL(strings.TrimSpace(cfg.URL))
	if err != nil {
		return nil, err
	}
	query := u.Query()
	clustered, err := strconv.ParseBool(cmp.Or(query.Get("cluster"), "false"))
	if err != nil {
		return nil, errors.New("the URL's cluster parameter is neither true nor false")
	}
	query.Del("cluster")
	u.RawQuery = query.Encode()

	t := &Target{cfg: cfg, url: u}
	switch {
	case query.Has("master_name"):
		err = t.asSentinel()
	case clustered || query.Has("addr"):
		err = t.asCluster()
	default:
		err = t.asSingle()
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

// parseURL is strict because an unescaped / ? or # moves the rest of a password
// into another part of the URL, which go-redis would then dial or quote.
func parseURL(text string) (*url.URL, error) {
	errMalformed := errors.New("the URL is malformed: write redis://USER:PASSWORD@HOST:PORT, with any of @ / ? # % & ; in the password percent-encoded")
	u, err := url.Parse(text)
	if err != nil {
		return nil, errMalformed
	}
	if _, err := url.ParseQuery(u.RawQuery); err != nil {
		return nil, errMalformed
	}
	switch {
	case u.Scheme != "redis" && u.Scheme != "rediss" && u.Scheme != "unix":
		return nil, errors.New("the URL must start with redis://, rediss:// or unix://")
	case strings.Contains(text, "#"), strings.Contains(u.RawQuery, "@"), u.Scheme != "unix" && strings.Contains(u.Path, "@"):
		return nil, errMalformed
	case u.Scheme != "unix" && u.Hostname() == "":
		return nil, errors.New("the URL names no host: write redis://HOST:PORT")
	case strings.Contains(u.Host, ","):
		return nil, errors.New("the URL names several hosts: write redis://HOST:PORT?addr=HOST:PORT&addr=HOST:PORT")
	}
	return u, nil
}

func (t *Target) asSingle() error {
	o, err := redis.ParseURL(t.url.String())
	if err != nil {
		return t.optionError(err)
	}
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	t.single = o
	return t.tune(common{o.TLSConfig, &o.Protocol, &o.DialerRetries, &o.DisableIdentity, &o.DialTimeout, &o.ReadTimeout})
}

func (t *Target) asCluster() error {
	if db := strings.Trim(t.url.Path, "/"); db != "" && db != "0" {
		return errors.New("a Cluster is reached over TCP and has only database 0")
	}
	o, err := redis.ParseClusterURL(t.url.String())
	if err != nil {
		return t.optionError(err)
	}
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	t.single, t.cluster = nil, o
	return t.tune(common{o.TLSConfig, &o.Protocol, &o.DialerRetries, &o.DisableIdentity, &o.DialTimeout, &o.ReadTimeout})
}

func (t *Target) asSentinel() error {
	o, err := redis.ParseFailoverURL(t.url.String())
	switch {
	case err != nil:
		return t.optionError(err)
	case o.MasterName == "":
		return errors.New("the URL's master_name is empty")
	case o.RouteByLatency || o.RouteRandomly || o.ReplicaOnly:
		return errors.New("hitring uses the primary: leave out route_by_latency, route_randomly and replica_only")
	case o.Username == "" && o.Password == "":
		o.Username, o.Password = o.SentinelUsername, o.SentinelPassword
	}
	t.sentinel = o
	return t.tune(common{o.TLSConfig, &o.Protocol, &o.DialerRetries, &o.DisableIdentity, &o.DialTimeout, &o.ReadTimeout})
}

// optionError passes on go-redis's complaint, unless what that quotes could be
// the end of a password parameter with an unescaped &.
func (t *Target) optionError(err error) error {
	if t.url.Query().Has("password") {
		return errors.New("the URL has a bad parameter: password goes only with master_name, and an & in it is written %26")
	}
	return fmt.Errorf("the URL is wrong: %s", strings.TrimPrefix(err.Error(), "redis: "))
}

// common points at the settings that go-redis repeats in each type of options.
type common struct {
	tls                      *tls.Config
	protocol, dialAttempts   *int
	disableIdentity          *bool
	dialTimeout, readTimeout *time.Duration
}

// tune makes a handshake one round trip, and a refused connection a quick error.
func (t *Target) tune(o common) error {
	*o.protocol = cmp.Or(*o.protocol, 2)
	*o.disableIdentity = true
	*o.dialAttempts = cmp.Or(*o.dialAttempts, 1)
	*o.dialTimeout = cmp.Or(*o.dialTimeout, t.cfg.Timeout)
	*o.readTimeout = cmp.Or(*o.readTimeout, t.cfg.Timeout)
	return t.cfg.TLS.load(o.tls)
}

// String returns the first address, which is safe to print.
func (t *Target) String() string {
	switch {
	case t.sentinel != nil:
		return t.sentinel.SentinelAddrs[0]
	case t.cluster != nil:
		return t.cluster.Addrs[0]
	}
	return t.single.Addr
}
