package display

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// progressEvery is also how long work may take before any progress shows.
const progressEvery = time.Second / 2

// Progress is a line on a terminal that says how long some work has taken.
type Progress struct {
	Keys atomic.Int64 // done so far, if the work can tell

	cancel  context.CancelFunc
	drawing sync.WaitGroup
}

// StartProgress shows progress until Stop, if w is a terminal.
func StartProgress(w io.Writer, doing string) *Progress {
	ctx, cancel := context.WithCancel(context.Background())
	p := &Progress{cancel: cancel}
	if _, _, ok := Size(w); ok {
		p.drawing.Go(func() { p.draw(ctx, w, doing) })
	}
	return p
}

// Stop erases the line. It can be repeated.
func (p *Progress) Stop() {
	p.cancel()
	p.drawing.Wait()
}

func (p *Progress) draw(ctx context.Context, w io.Writer, doing string) {
	for start, line := time.Now(), ""; ; {
		select {
		case <-ctx.Done():
			if line != "" {
				fmt.Fprint(w, eraseLine)
			}
			return
		case <-time.After(progressEvery):
		}
		line = fmt.Sprintf("%s for %s", doing, time.Since(start).Round(time.Second))
		if keys := p.Keys.Load(); keys > 0 {
			line += fmt.Sprintf(": %d keys", keys)
		}
		fmt.Fprint(w, eraseLine, line)
	}
}
