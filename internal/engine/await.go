package engine

import (
	"context"
	"errors"
	"fmt"
)

// Await runs a call to Redis and returns when it ends or ctx does, since
// go-redis does not watch a context while it waits on a socket. A call that is
// left behind keeps running, so it must share nothing with its caller.
func Await[T any](ctx context.Context, call func(context.Context) (T, error)) (value T, err error) {
	if ctx.Done() == nil {
		value, err = call(ctx)
		return value, unavailable(err)
	}
	var (
		result  T
		callErr error
		done    = make(chan struct{})
	)
	go func() {
		result, callErr = call(ctx)
		close(done)
	}()
	if err := wait(ctx, done); err != nil {
		return value, err
	}
	return result, unavailable(callErr)
}

func wait(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return unavailable(ctx.Err())
	}
}

// unavailable marks an error from Redis as ErrUnavailable.
func unavailable(err error) error {
	if err == nil || errors.Is(err, ErrUnavailable) || errors.Is(err, ErrInvalid) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// signal wakes the reader of a channel that has room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
