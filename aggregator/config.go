package aggregator

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/hitring/hitring/internal/level"
)

const (
	minFlushInterval, maxFlushInterval = time.Millisecond, 24 * time.Hour
	minMemory                          = 16 << 10
)

// Config describes a counter and this server's part in it. Only Name is required.
type Config struct {
	// Name is 1 to 128 letters, digits or any of . _ : / -. Counters of
	// different names share nothing.
	Name string

	// Prefix goes before every Redis key, for a Redis that is shared or whose ACL
	// demands one. It has no braces or spaces. Counters under different prefixes
	// share nothing.
	Prefix string

	// Retention is the longest window, up to 400 days or 86,400 slots. The default
	// is an hour. Servers may differ, and Redis keeps the longest. Above an hour,
	// hits are also kept in wider slots, so that a long window costs no more to
	// read than a short one.
	Retention time.Duration

	// Resolution is the width of a slot: time.Second, which is the default,
	// time.Minute or time.Hour. All servers of a counter must agree.
	Resolution time.Duration

	// FlushInterval is how often hits go to Redis, and so how much of them other
	// servers miss and a crash loses. It is from 1 ms to 24 h; the default is 1 s.
	FlushInterval time.Duration

	// MaxMemory is about how many bytes the Counter may hold, from 16 KiB. The
	// default, 64 MiB, carries some 300,000 short keys through an outage.
	MaxMemory int64

	// Logger hears of each trouble when it begins, never per hit or per flush.
	// The default is slog.Default().
	Logger *slog.Logger

	// TestClock replaces Redis's clock. It is called from several goroutines.
	TestClock func() time.Time
}

// Option tells Open and List where to look.
type Option func(*Config)

// WithPrefix is for counters that have a Config.Prefix.
func WithPrefix(prefix string) Option { return func(c *Config) { c.Prefix = prefix } }

func configOf(name string, opts []Option) Config {
	c := Config{Name: name}
	for _, apply := range opts {
		apply(&c)
	}
	return c.withDefaults()
}

func (c Config) withDefaults() Config {
	c.Retention = cmp.Or(c.Retention, time.Hour)
	c.Resolution = cmp.Or(c.Resolution, time.Second)
	c.FlushInterval = cmp.Or(c.FlushInterval, time.Second)
	c.MaxMemory = cmp.Or(c.MaxMemory, 64<<20)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

func (c Config) check() error {
	switch {
	case c.Resolution != time.Second && c.Resolution != time.Minute && c.Resolution != time.Hour:
		return fmt.Errorf("%w: Resolution is %v, and must be a second, a minute or an hour", ErrInvalid, c.Resolution)
	case c.Retention < 0 || c.Retention%c.Resolution != 0 || c.Retention > max(level.MaxRetention, level.MaxBaseSlots*c.Resolution):
		return fmt.Errorf("%w: Retention is %v, and must be a multiple of the Resolution, %v, up to 400 days or %d times it",
			ErrInvalid, c.Retention, c.Resolution, level.MaxBaseSlots)
	case c.FlushInterval < minFlushInterval || c.FlushInterval > maxFlushInterval:
		return fmt.Errorf("%w: FlushInterval is %v, and must be from %v to %v", ErrInvalid, c.FlushInterval, minFlushInterval, maxFlushInterval)
	case c.MaxMemory < minMemory:
		return fmt.Errorf("%w: MaxMemory is %d, and must be at least %d", ErrInvalid, c.MaxMemory, minMemory)
	}
	if _, err := level.For(c.Resolution, c.Retention).Window(c.Retention); err != nil {
		return fmt.Errorf("%w: Retention is too fine: %w", ErrInvalid, err)
	}
	return nil
}
