package middleware

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

// The X-RateLimit headers, spelt as net/http stores them.
const (
	headerLimit     = "X-Ratelimit-Limit"
	headerRemaining = "X-Ratelimit-Remaining"
	headerReset     = "X-Ratelimit-Reset"
)

// statusClientClosedRequest is nginx's code for a client that left before its answer.
const statusClientClosedRequest = 499

// failure is the answer to a request that the Limiter could not decide.
func failure(r *http.Request, err error) statusHandler {
	switch {
	case errors.Is(err, limit.ErrTooLarge):
		return http.StatusRequestEntityTooLarge // a 429 would invite a retry
	case errors.Is(err, ErrNoAddress), errors.Is(err, aggregator.ErrInvalid):
		return http.StatusInternalServerError
	case errors.Is(r.Context().Err(), context.Canceled):
		// It is not served, for a client can cause this at will by closing its half of the connection.
		return statusClientClosedRequest
	}
	return http.StatusServiceUnavailable
}

// tighterLimitSet reports whether an outer Limit has announced less room.
func tighterLimitSet(h http.Header, remaining int64) bool {
	announced := h[headerRemaining]
	if len(announced) == 0 {
		return false
	}
	outer, err := strconv.ParseInt(announced[0], 10, 64)
	return err == nil && outer < remaining
}

// setLimitHeaders cuts the three values from one string and one array.
func setLimitHeaders(h http.Header, d *limit.Decision) {
	var buf [60]byte
	digits := strconv.AppendInt(buf[:0], d.Rule.Max, 10)
	first := len(digits)
	digits = strconv.AppendInt(digits, d.Remaining, 10)
	second := len(digits)
	text := string(strconv.AppendInt(digits, d.ResetAt.Add(time.Second-1).Unix(), 10))
	values := []string{text[:first], text[first:second], text[second:]}
	h[headerLimit], h[headerRemaining], h[headerReset] = values[0:1:1], values[1:2:2], values[2:3:3]
	if !d.Allowed {
		h.Set("Retry-After", strconv.FormatInt(max(1, int64((d.RetryAfter+time.Second-1)/time.Second)), 10))
	}
}

// statusHandler answers with a status code and its text.
type statusHandler int

func (code statusHandler) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, http.StatusText(int(code)), int(code))
}
