package middleware

import (
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"
)

// outcomeLog is the default Report. It leaves the keys out, since one from a
// header may be a secret.
type outcomeLog struct {
	shadow           bool
	failed, overshot throttle
}

func (l *outcomeLog) report(r *http.Request, o Outcome) {
	switch {
	case o.Err != nil:
		if failure(r, o.Err) < http.StatusInternalServerError {
			return // no failure of the server
		}
		if total, due := l.failed.note(); due {
			slog.ErrorContext(r.Context(), "hitring: the limiter cannot decide", "error", o.Err, "total", total)
		}
	case l.shadow && !o.Allowed:
		if total, due := l.overshot.note(); due {
			slog.InfoContext(r.Context(), "hitring: a shadow limit would have refused",
				"rule", o.Rule.String(), "total", total)
		}
	}
}

// throttle counts events, and picks the first of each second to be logged.
type throttle struct {
	total, second atomic.Int64
}

func (t *throttle) note() (total int64, due bool) {
	now, last := time.Now().Unix(), t.second.Load()
	return t.total.Add(1), now != last && t.second.CompareAndSwap(last, now)
}
