package middleware

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/hitring/hitring/limit"
)

// Decisions returns what the nearest Limit or LimitAll decided for a request, one
// Decision for each ask, so that a handler can Adjust a cost. It is nil outside any.
func Decisions(r *http.Request) limit.Decisions {
	if v, ok := r.Context().Value(visitKey{}).(*visit); ok {
		return v.innermost
	}
	return nil
}

type visitKey struct{}

// visit is one request at one gate, and the context of the handlers behind that.
type visit struct {
	context.Context
	shadow    bool
	asks      []limit.Ask
	decisions limit.Decisions // one for each ask
	innermost limit.Decisions // those of the gate's last policy

	// outer is the visit at the gate before. A handler may send many requests on with
	// one context, and only the first of them is the one that was counted there.
	outer    *visit
	followed atomic.Bool

	// These spare the usual request all allocations but one.
	request     http.Request
	oneAsk      [1]limit.Ask
	oneDecision [1]limit.Decision
}

func newVisit(r *http.Request, shadow bool) *visit {
	v := &visit{Context: r.Context(), shadow: shadow}
	v.asks = v.oneAsk[:0]
	if outer, ok := v.Context.Value(visitKey{}).(*visit); ok && !outer.followed.Swap(true) {
		v.outer = outer
	}
	return v
}

// Value implements context.Context.
func (v *visit) Value(key any) any {
	if key == (visitKey{}) {
		return v
	}
	return v.Context.Value(key)
}

// serve hands on a copy of the request. Outer handlers need the Pattern that a
// router gives it, and the server removes the files of its form.
func (v *visit) serve(next http.Handler, w http.ResponseWriter, r *http.Request) {
	v.request = *r.WithContext(v)
	defer func() {
		if r.Pattern != v.request.Pattern {
			r.Pattern = v.request.Pattern
		}
		if r.MultipartForm != v.request.MultipartForm {
			r.MultipartForm = v.request.MultipartForm
		}
	}()
	next.ServeHTTP(w, &v.request)
}

// admitted yields the outer gates' visits that passed, with the position of each ask.
func (v *visit) admitted(yield func(*visit, int) bool) {
	for outer := v.outer; outer != nil; outer = outer.outer {
		for i := range outer.decisions {
			if outer.decisions[i].Allowed && !yield(outer, i) {
				return
			}
		}
	}
}

func (v *visit) giveBack() {
	for outer, i := range v.admitted {
		outer.cancel(i)
	}
}

func (v *visit) cancel(i int) {
	_ = v.asks[i].Limiter.Adjust(v.decisions[i], 0) // if it fails, the limit is only stricter
}

// decide takes over what outer gates counted under its own keys: it gives that back
// and asks for their Limiters too, so that the request counts once. In shadow it
// leaves their admissions alone, and only looks.
func (v *visit) decide() (err error) {
	own, renewed := len(v.asks), []*limit.Decision(nil)
	for outer, i := range v.admitted {
		ask := outer.asks[i]
		switch j := slices.IndexFunc(v.asks[:own], func(a limit.Ask) bool { return sameCount(a, ask) }); {
		case j < 0:
		case v.shadow:
			v.asks[j].N = 0
		default:
			if outer.cancel(i); !outer.shadow {
				v.asks, renewed = append(v.asks, ask), append(renewed, &outer.decisions[i])
			}
		}
	}
	agreeOnCost(v.asks[:own], v.asks[own:])
	if len(v.asks) == 1 && v.asks[0].Limiter != nil {
		v.decisions = v.oneDecision[:]
		v.decisions[0], err = v.asks[0].Limiter.Allow(v.Context, v.asks[0].Key, v.asks[0].N)
		return err
	}
	all, err := limit.AllowAll(v.Context, v.asks...)
	if v.asks = v.asks[:own]; all != nil {
		for i, d := range renewed {
			*d = all[own+i]
		}
		v.decisions = all[:own]
	}
	return err
}

func sameCount(a, b limit.Ask) bool {
	return a.Key == b.Key && a.Limiter != nil && b.Limiter != nil && a.Limiter.Counter() == b.Limiter.Counter()
}

// agreeOnCost has the asks of two limits for one count cost the higher of the two.
func agreeOnCost(outer, inner []limit.Ask) {
	if len(outer) == 0 || len(inner) == 0 {
		return
	}
	for _, pair := range [...][2][]limit.Ask{{outer, inner}, {inner, outer}} {
		for i, a := range pair[0] {
			for _, b := range pair[1] {
				if sameCount(a, b) {
					pair[0][i].N = max(pair[0][i].N, b.N)
				}
			}
		}
	}
}
