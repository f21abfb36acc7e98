package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/hitring/hitring/cmd/hitring/internal/export"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

const (
	// An export lasts as long as its reader takes, so it does not share the scans' turns.
	maxExports    = 2
	exportTimeout = 10 * time.Minute
	stallTimeout  = 30 * time.Second
)

var exportParams = []string{"window", "from", "to", "zone", "match", "format", "counter"}

// export streams every key of a period. A failure after the first byte cannot change
// the status, so it spoils both the file and the transfer.
func (c *catalog) export(w http.ResponseWriter, r *http.Request) error {
	p, err := parseParams(r.URL.RawQuery, exportParams)
	if err != nil {
		return err
	}
	format, err := export.ParseFormat(cmp.Or(p.Get("format"), string(export.CSV)))
	if err != nil {
		return badInput("format: %v", err)
	}
	when, err := p.period()
	if err != nil {
		return err
	}
	if !r.ProtoAtLeast(1, 1) {
		return badInput("an export needs HTTP/1.1 or later, since HTTP/1.0 cannot tell a cut body from a whole one")
	}
	a, err := c.find(p.Get("counter"))
	if err != nil {
		return err
	}
	out := &download{w: w, format: format}
	err = a.inTurn(r.Context(), c.exports, exportTimeout, func(ctx context.Context) error {
		return a.over(when, func(covered window.Range) error {
			_, err := format.Write(out, a.counter.Entries(ctx, p.Get("match"), covered.From, covered.End()))
			if err != nil && out.begun {
				out.abort(err)
			}
			return err
		})
	})
	if err == nil {
		out.begin() // JSON lines of no keys are no bytes
	}
	return err
}

// download sends its headers with the first byte, so that an earlier error gets its own.
type download struct {
	w      http.ResponseWriter
	format export.Format
	begun  bool
}

func (d *download) begin() {
	if d.begun {
		return
	}
	d.begun = true
	confine(d.w.Header())
	d.w.Header().Set("Content-Type", d.format.ContentType())
	d.w.Header().Set("Content-Disposition", `attachment; filename="hitring.`+string(d.format)+`"`)
}

func (d *download) Write(lines []byte) (int, error) {
	d.begin()
	_ = http.NewResponseController(d.w).SetWriteDeadline(time.Now().Add(stallTimeout)) // if it fails, so will the write
	return d.w.Write(lines)
}

// abort ends the body with an open quote, which is neither CSV nor JSON, and then
// drops the connection.
func (d *download) abort(cause error) {
	_, _ = fmt.Fprintf(d, "\"THIS EXPORT IS INCOMPLETE: %s\n", http.StatusText(statusOf(cause)))
	_ = http.NewResponseController(d.w).Flush() // the caller may have gone
	panic(http.ErrAbortHandler)
}
