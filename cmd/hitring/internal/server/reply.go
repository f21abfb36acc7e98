package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/hitring/hitring/aggregator"
)

// refusal is an error that knows its HTTP status.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status: status, message: fmt.Sprintf(format, args...)}
}

func badInput(format string, args ...any) error {
	return refuse(http.StatusBadRequest, format, args...)
}

func tooMuch(format string, args ...any) error {
	return refuse(http.StatusRequestEntityTooLarge, format, args...)
}

func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	switch {
	case errors.Is(err, aggregator.ErrInvalid), errors.Is(err, aggregator.ErrWindow):
		return http.StatusBadRequest
	case errors.Is(err, aggregator.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, aggregator.ErrUnavailable), errors.Is(err, aggregator.ErrFull), errors.Is(err, aggregator.ErrClosed):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// explain returns an error's text for someone who knows whom they called.
func explain(err error) string { return strings.Replace(err.Error(), "hitring: ", "", 1) }

type errorBody struct {
	Error string `json:"error"`
}

func writeError(w http.ResponseWriter, err error) {
	status := statusOf(err)
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, status, errorBody{Error: explain(err)})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	confine(w.Header())
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the caller has gone
}
