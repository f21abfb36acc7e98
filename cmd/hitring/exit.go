package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
)

const (
	exitOK = iota
	exitFailure
	exitUsage
	exitUnavailable
	exitNotFound
	exitRefused
)

// usageError is a mistake in the arguments or the input.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exit reports the outcome of a command and returns its exit code.
func (a *app) exit(ctx context.Context, err error) int {
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errRefused):
		return exitRefused
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		a.notef("interrupted")
		return exitFailure
	}
	a.notef("%s", a.explain(err))
	_, isUsage := errors.AsType[usageError](err)
	switch {
	case errors.Is(err, aggregator.ErrUnavailable):
		return exitUnavailable
	case errors.Is(err, aggregator.ErrNotFound):
		return exitNotFound
	case isUsage, errors.Is(err, aggregator.ErrInvalid), errors.Is(err, aggregator.ErrWindow):
		return exitUsage
	}
	return exitFailure
}

// explain words an error for someone who has a URL and flags, not a Config.
func (a *app) explain(err error) string {
	switch {
	case errors.Is(err, redis.Nil): // go-redis calls such a Sentinel unreachable
		return fmt.Sprintf("the Sentinel at %s does not know that master_name", a.target)
	case redis.IsAuthError(err): // Redis's own words are about HELLO
		return fmt.Sprintf("Redis at %s wants another user or password: write redis://USER:PASSWORD@HOST:PORT", a.target)
	}
	return strings.NewReplacer(
		aggregator.ErrUnavailable.Error(), fmt.Sprintf("Redis at %s is unavailable", a.target),
		context.DeadlineExceeded.Error(), "no answer in time",
		"hitring: ", "",
	).Replace(err.Error())
}

// sanitize makes a message safe to print. A message may quote any argument, and
// a misplaced one may be a URL with a password.
func sanitize(message string) string {
	message = regexp.MustCompile(`"\w+://[^"]*"|://.*@|password=\S+`).ReplaceAllStringFunc(message, func(secret string) string {
		switch {
		case secret == "://USER:PASSWORD@":
			return secret
		case strings.HasPrefix(secret, `"`): // may have been cut short of its @
			return "a URL"
		case strings.HasPrefix(secret, "://"):
			return "://***@"
		}
		return "password=***"
	})
	return strings.Map(func(r rune) rune {
		if r == '\n' || strconv.IsPrint(r) {
			return r
		}
		return '?'
	}, message)
}
