package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/ticket"
	"github.com/hitring/hitring/limit"
)

type ask struct {
	key, rules, counter string
	n                   int64
}

var askForm = &form[ask]{
	article: "an", noun: "ask", example: `{"key": "ann", "rules": "10/1m"}`,
	fields: []string{"key", "rules", "n", "counter"}, required: 2, most: limit.MaxAsks, blank: ask{n: 1},
	set: func(a *ask, field string, v value) (err error) {
		switch field {
		case "key":
			a.key, err = v.textUpTo(field, aggregator.MaxKey)
		case "rules":
			a.rules, err = v.textUpTo(field, maxRulesBytes)
		case "n":
			a.n, err = v.hits()
		default:
			a.counter, err = v.textUpTo(field, maxNameBytes)
		}
		return err
	},
}

// jsonType is shared by all answers, and never changed.
var jsonType = []string{"application/json"}

// allow is a hot path. No browser can load its answer as a page, so it sets only one header.
func (l *limits) allow(w http.ResponseWriter, r *http.Request, asks []ask, array bool) (err error) {
	body := make([]byte, 0, 384)
	if array {
		body, err = l.allowAll(r.Context(), body, asks)
	} else {
		body, err = l.allowOne(r.Context(), body, asks[0])
	}
	if err != nil {
		return err
	}
	w.Header()["Content-Type"] = jsonType
	_, _ = w.Write(append(body, '\n')) // fails only if the caller has gone
	return nil
}

func (l *limits) allowOne(ctx context.Context, body []byte, ask ask) ([]byte, error) {
	a, err := l.catalog.find(ask.counter)
	if err != nil {
		return nil, err
	}
	limiter, err := l.limiter(a, ask.rules)
	if err != nil {
		return nil, err
	}
	d, err := limiter.Allow(ctx, ask.key, ask.n)
	if err != nil {
		return nil, undecided(d, err)
	}
	return append(appendDecision(body, d, l.ticketFor(d, a, ask.key)), '}'), nil
}

// allowAll answers with the decision that binds, and inside it one for each ask.
func (l *limits) allowAll(ctx context.Context, body []byte, asks []ask) ([]byte, error) {
	subjects, subjectOf, err := l.subjects(asks)
	if err != nil {
		return nil, err
	}
	joint := make([]limit.Ask, len(subjects))
	for i, s := range subjects {
		joint[i] = s.Ask
	}
	ds, err := limit.AllowAll(ctx, joint...)
	if err != nil {
		return nil, undecided(ds.Binding(), err)
	}
	tickets := make([]string, len(subjects))
	for i, s := range subjects {
		tickets[i] = l.ticketFor(ds[i], s.api, s.Key)
	}
	body = append(appendDecision(body, ds.Binding(), ""), `,"asks":[`...)
	for _, i := range subjectOf {
		body = append(appendDecision(body, ds[i], tickets[i]), "},"...)
	}
	return append(body[:len(body)-1], "]}"...), nil
}

// subject is all asks for one key of one counter. Their hits count once, so they
// must have one ticket between them.
type subject struct {
	limit.Ask
	api   *api
	rules string
}

// subjects also returns the position of each ask's subject.
func (l *limits) subjects(asks []ask) (subjects []subject, subjectOf []int, err error) {
	if len(asks) == 0 {
		return nil, nil, badInput("the array is empty; send 1 to %d asks", limit.MaxAsks)
	}
	add := func(ask ask) error {
		a, err := l.catalog.find(ask.counter)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(subjects, func(s subject) bool { return s.api == a && s.Key == ask.key })
		switch {
		case i < 0:
			i, subjects = len(subjects), append(subjects, subject{limit.Ask{Key: ask.key, N: ask.n}, a, ask.rules})
		case subjects[i].N != ask.n:
			return badInput(`"n" is %d, and %d in another ask for the same key and counter; count different things on different keys`, ask.n, subjects[i].N)
		default:
			subjects[i].rules += "," + ask.rules
		}
		subjectOf = append(subjectOf, i)
		subjects[i].Limiter, err = l.limiter(a, subjects[i].rules)
		return err
	}
	for i, ask := range asks {
		if err := add(ask); err != nil {
			return nil, nil, fmt.Errorf("ask %d: %w", i+1, err)
		}
	}
	return subjects, subjectOf, nil
}

func undecided(d limit.Decision, err error) error {
	if errors.Is(err, limit.ErrTooLarge) {
		return badInput(`"n" is more than the rule %s can ever allow`, d.Rule)
	}
	return err
}

func (l *limits) ticketFor(d limit.Decision, a *api, key string) string {
	receipt := d.Receipt()
	if !d.Allowed || receipt == nil || l.tickets == nil {
		return ""
	}
	return l.tickets.Issue(ticket.Admission{Counter: a.counter.Info().Name, Key: key, Receipt: receipt}, d.Degraded)
}

// appendDecision leaves the object open. Times are rounded up to milliseconds, so
// that a caller who waits for them is never early.
func appendDecision(b []byte, d limit.Decision, ticket string) []byte {
	const almost = time.Millisecond - 1
	b = strconv.AppendBool(append(b, `{"allowed":`...), d.Allowed)
	b = strconv.AppendInt(append(b, `,"remaining":`...), d.Remaining, 10)
	b = strconv.AppendFloat(append(b, `,"retry_after_seconds":`...), float64((d.RetryAfter+almost).Milliseconds())/1000, 'f', -1, 64)
	b = d.ResetAt.Add(almost).Truncate(time.Millisecond).UTC().AppendFormat(append(b, `,"reset_at":"`...), time.RFC3339Nano)
	b = strconv.AppendQuote(append(b, `","rule":`...), d.Rule.String()) // it is printable, so Go and JSON quote alike
	b = strconv.AppendBool(append(b, `,"degraded":`...), d.Degraded)
	if ticket != "" {
		b = append(append(append(b, `,"ticket":"`...), ticket...), '"')
	}
	return b
}
