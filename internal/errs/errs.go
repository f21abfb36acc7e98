// Package errs declares the errors that package aggregator exports and explains,
// and waits on Redis in a way that a context can interrupt.
package errs

import (
	"context"
	"errors"
	"fmt"
)

// Callers test for these with errors.Is.
var (
	ErrInvalid     = errors.New("hitring: invalid input")
	ErrWindow      = errors.New("hitring: bad window")
	ErrUnavailable = errors.New("hitring: Redis is unavailable")
	ErrFull        = errors.New("hitring: MaxMemory is full")
	ErrClosed      = errors.New("hitring: counter is closed")
	ErrNotFound    = errors.New("hitring: no such counter")
)

// Unavailable marks an error from Redis as ErrUnavailable.
func Unavailable(err error) error {
	if err == nil || errors.Is(err, ErrUnavailable) || errors.Is(err, ErrInvalid) || errors.Is(err, ErrClosed) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// Await runs a call to Redis and returns when it ends or ctx does, since
// go-redis does not watch a context while it waits on a socket. A call that is
// left behind keeps running, so after an error its caller must not touch what
// the two share.
func Await(ctx context.Context, call func() error) error {
	if ctx.Done() == nil {
		return Unavailable(call())
	}
	var callErr error
	done := make(chan struct{})
	go func() {
		callErr = call()
		close(done)
	}()
	if err := Wait(ctx, done); err != nil {
		return err
	}
	return Unavailable(callErr)
}

// Wait returns nil once done is closed, or an ErrUnavailable once ctx ends.
func Wait(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return Unavailable(ctx.Err())
	}
}
