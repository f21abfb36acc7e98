package health_test

import (
	"bytes"
	"io"
	"log/slog"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hitring/hitring/internal/health"
)

func TestEachTroubleIsLoggedWhenItBeginsAndEnds(t *testing.T) {
	type step struct {
		after time.Duration
		do    func(*health.Log)
		logs  string // in one line; empty for none
	}
	refuse := func(l *health.Log) { l.Add(health.Refused, 3, io.EOF) }
	review := func(l *health.Log) { l.Review(false) }
	lost := func(total int64) func(*health.Log) { return func(l *health.Log) { l.Reach(health.Lost, total) } }
	flush := func(err error) func(*health.Log) { return func(l *health.Log) { l.Flushed(err) } }
	heartbeat := func(err error) func(*health.Log) { return func(l *health.Log) { l.Heartbeat(err) } }
	for name, timeline := range map[string][]step{
		"two episodes": {
			{0, refuse, `refusing hits" hits=3 error=EOF`}, {50 * time.Second, refuse, ""}, {0, review, ""},
			{time.Minute, review, ""}, {time.Second, review, "total=6"}, {time.Hour, review, ""},
			{0, refuse, "hits=3"}, {0, func(l *health.Log) { l.Review(true) }, "total=3"},
		},
		"a total that is kept elsewhere": {
			{0, lost(0), ""}, {0, lost(5), "hits=5"}, {0, lost(2), ""}, {0, lost(7), ""}, {0, review, ""}, {time.Hour, review, "total=7"},
		},
		"an outage lasts until both kinds of write work": {
			{0, flush(nil), ""}, {0, flush(io.EOF), "cannot write"}, {0, heartbeat(io.EOF), ""},
			{0, heartbeat(nil), ""}, {0, flush(nil), "total=2"},
		},
		"a Redis that comes and goes": {
			{0, flush(io.EOF), "cannot write"}, {0, flush(nil), "total=1"},
			{time.Second, flush(io.EOF), ""}, {0, flush(nil), ""}, {2 * time.Minute, flush(io.EOF), "cannot write"},
		},
		"an outage just after another": {
			{0, flush(io.EOF), "cannot write"}, {0, flush(nil), "total=1"},
			{time.Second, flush(io.EOF), ""}, {30 * time.Second, flush(io.EOF), ""}, {31 * time.Second, flush(io.EOF), "cannot write"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var out bytes.Buffer
				log := health.New(slog.New(slog.NewTextHandler(&out, nil)))
				for i, step := range timeline {
					time.Sleep(step.after)
					out.Reset()
					step.do(log)
					assert.Contains(t, out.String(), step.logs, "step %d", i)
					assert.Equal(t, min(1, len(step.logs)), strings.Count(out.String(), "\n"), "step %d: %s", i, &out)
				}
			})
		})
	}
}

func TestATotalSaturates(t *testing.T) {
	log := health.New(slog.New(slog.DiscardHandler))
	log.Add(health.Dropped, math.MaxInt64, nil)
	log.Add(health.Dropped, 1, nil)
	assert.EqualValues(t, math.MaxInt64, log.Total(health.Dropped))
	assert.Zero(t, log.Total(health.Lost))
}
