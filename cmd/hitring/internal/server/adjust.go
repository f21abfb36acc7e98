package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/hitring/hitring/cmd/hitring/internal/ticket"
	"github.com/hitring/hitring/limit"
)

type adjustment struct {
	ticket string
	n      int64
}

var adjustmentForm = &form[adjustment]{
	article: "an", noun: "adjustment", example: `{"ticket": "AQ...", "n": 3}`,
	fields: []string{"ticket", "n"}, required: 2,
	set: func(a *adjustment, field string, v value) (err error) {
		if field == "n" {
			a.n, err = v.hits()
		} else {
			a.ticket, err = v.text(field)
		}
		return err
	},
}

var ticketStatuses = map[error]int{
	ticket.ErrForged:  http.StatusBadRequest,
	ticket.ErrUsed:    http.StatusConflict,
	ticket.ErrExpired: http.StatusGone,
}

func (l *limits) adjust(w http.ResponseWriter, r *http.Request, adjustments []adjustment, _ bool) error {
	if l.tickets == nil {
		return badInput(`"ticket": this server deals in none`)
	}
	ctx, cancel := context.WithTimeout(r.Context(), queryTimeout)
	defer cancel()
	n := adjustments[0].n
	err := l.tickets.Redeem(ctx, adjustments[0].ticket, n, func(admission ticket.Admission) error { return l.setCost(admission, n) })
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	for cause, status := range ticketStatuses {
		if errors.Is(err, cause) {
			return refuse(status, `"ticket": %v`, err)
		}
	}
	return err
}

func (l *limits) setCost(admission ticket.Admission, n int64) error {
	a, err := l.catalog.find(admission.Counter)
	if err != nil {
		return err
	}
	// Any rule will do, and every counter can serve one of a single slot.
	limiter, err := l.limiter(a, limit.Rule{Window: a.counter.Info().Resolution}.String())
	if err != nil {
		return err
	}
	d, err := limiter.Resume(admission.Key, admission.Receipt)
	if err != nil {
		return err
	}
	return limiter.Adjust(d, n)
}
